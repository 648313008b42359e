"""What `cxr keep`, `cxr clean` and `cxr status` do about the results that `first_results` took over.

A job here is an `engine.dag.PlannedJob`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cxr_curriculum.runtime.migrations.first_results import accept, accepted_on, left, same_settings
from cxr_curriculum.runtime.store.entries import Entry
from cxr_curriculum.runtime.store.files import RESULTS
from cxr_curriculum.storage import read_json

Job = Mapping[str, Any]


def _output(job: Job) -> Path:
    return Path(job["outputs"][0])


def _acceptance(job: Job) -> str:
    """What `cxr keep` vouches for: the job's settings, and the user's code."""
    return job["lineage"] + job["spec"].get("own_code", "")


def _was_accepted(job: Job) -> bool:
    return bool(accepted_on(_output(job), _acceptance(job)))


def is_accepted(job: Job) -> bool:
    """Whether release 0.1 left this job's result, and `cxr keep` accepted it."""
    return left(_output(job)).exists() and _was_accepted(job)


def _untouched_since(moment: float, files: Iterable[Path]) -> bool:
    return all(file.stat().st_mtime <= moment for file in files)


def own_code_untouched(entry: Entry, own_files: Iterable[Path]) -> bool:
    """For an entry that has no digest of the user's code, so that the times of that code's files must tell."""
    return _untouched_since(min((use.time for use in entry.uses()), default=entry.record["time"]), own_files)


def keep_first_results(jobs: Sequence[Job], own_files: Callable[[Sequence[str]], Iterable[Path]]) -> list[str]:
    """Accept the results whose user's code is untouched, and give the folders of the runs among them.

    `own_files` gives the user's files behind a job's `loads`.
    """

    def is_untouched(job: Job) -> bool:
        made = file.stat().st_mtime if (file := left(_output(job))).exists() else 0
        return _untouched_since(made, own_files(job["spec"].get("loads", ())))

    jobs = [job for job in jobs if job["due"] and is_untouched(job)]
    fresh = [job for job in jobs if not _was_accepted(job)]
    accept({job["outputs"][0]: _acceptance(job) for job in jobs})
    runs = []
    for job in filter(_was_accepted, fresh):
        recorded = left(_output(job).with_name("provenance.json"))
        is_run = job["rule"] == "train" and recorded.exists() and "values" in job["spec"]
        if is_run and same_settings(read_json(recorded), job["spec"]["values"]):
            runs.append(str(_output(job).parent))
    return runs


def spent_folders(jobs: Sequence[Job], datasets: Iterable[str], preset: str) -> Iterator[Path]:
    """What that release left of these datasets at this preset, once no job can still adopt a file from there."""
    if any(job["due"] and left(_output(job)).exists() for job in jobs):
        return
    for dataset in datasets:
        whole = left(RESULTS / dataset)
        presets = {each.name for each in whole.glob("*") if (each / "runs").exists() or (each / "encoder").exists()}
        if (folder := whole if presets <= {preset} else whole / preset).exists():
            yield folder
