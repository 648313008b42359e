"""What the pipeline adds to Snakemake's choice of jobs, and what it reads from that choice."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cxr_curriculum.config.reading import Config
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime.migrations import first_results as release_1
from cxr_curriculum.runtime.store.entries import Ticket
from cxr_curriculum.runtime.store.files import STORE, digest_of, file_digest, read_record
from cxr_curriculum.runtime.store.receipts import Receipt, changed
from cxr_curriculum.storage import write_json

COPIES = STORE / "copies"
SURVEY = "CXR_SURVEY"  # names a file, to which a dry run writes its jobs for the commands


def _warn(text: str) -> None:
    print(f"WARNING: {text}", file=sys.stderr)


def _is_as_written(job: Any) -> bool:
    """By its receipt. A job of a rule that the user added has none."""
    if not job.params.get("files"):
        return True
    if not (receipt := Receipt.of(Path(job.output[0]))):
        return False
    for path in (damaged := changed(receipt.written))[:1]:
        _warn(f"{path} is not what its job wrote. It is restored from the store, or made again.")
    for path in (edited := changed(receipt.read))[:1]:
        _warn(f"{path}, which your code reads, has changed. {job.output[0]} is made again.")
    return not (damaged or edited)


def _gives_the_same(job: Any, python: list[str]) -> bool:
    """Runs a `rechecked` job into a scratch folder."""
    if not job.params.get("files") or not json.loads(job.params.spec).get("rechecked"):
        return True
    inputs, outputs = json.loads(job.params.files)
    with TemporaryDirectory() as scratch:
        trial = {name: f"{scratch}/{Path(file).name}" for name, file in outputs.items()}
        flags = ["--spec", job.params.spec, "--files", json.dumps([inputs, trial]), "--log", f"{scratch}/log"]
        if subprocess.run(
            [*python, "-m", "cxr_curriculum.runtime.launch", SCRIPTS, *flags], capture_output=True
        ).returncode:
            return False  # the job itself will say why
        same = all(file_digest(Path(trial[name])) == file_digest(Path(file)) for name, file in outputs.items())
    if not same:
        _warn(f"{job.output[0]} is made again: your function now gives other numbers. If it draws any, give it a seed.")
    return same


def never_stale(workflow: Any, python: list[str]) -> None:
    """Make Snakemake run every job that a target rests on and whose result it cannot vouch for.

    Left alone, it takes a target for current when a file further up is missing. But it deletes a job's outputs, and
    its record of the job's settings, when that job fails: so the second attempt would find nothing to do. It also
    trusts a file that is damaged, or of which it has no record. There is no public hook, so the step that marks
    jobs is wrapped.
    """
    from snakemake.dag import DAG

    mark_jobs = getattr(DAG.update_needrun, "unwrapped", DAG.update_needrun)

    async def update_needrun(dag: Any, create_inventory: bool = False) -> None:
        if not workflow.is_main_process:
            await mark_jobs(dag, create_inventory)
            return
        for job in dag.jobs:
            if job.output and not dag.finished(job):
                if missing := [file for file in job.output if not Path(file).exists()]:
                    dag.reason(job).missing_output.update(missing)
                elif not (workflow.persistence.has_metadata(job) and _is_as_written(job)):
                    dag.reason(job).forced = True
        await mark_jobs(dag, create_inventory)
        settled = [job for job in dag.jobs if job.output and not dag.finished(job) and not dag.needrun(job)]
        for job in (stale := [job for job in settled if not _gives_the_same(job, python)]):
            dag.reason(job).forced = True
        if stale:
            await mark_jobs(dag)
        if survey := os.environ.get(SURVEY):
            Path(survey).write_text(json.dumps(_survey(dag)), encoding="utf-8")

    update_needrun.unwrapped = mark_jobs  # type: ignore[attr-defined]
    DAG.update_needrun = update_needrun


def _settings(spec: dict[str, Any]) -> object:
    return list(map(_settings, spec["cells"])) if "cells" in spec else [spec["script"], spec["values"]]


def lineages(dag: Any) -> dict[Any, str]:
    """For each job, a digest of its settings and those of all jobs before it: of neither code nor data."""
    found: dict[Any, str] = {}
    for job in (job for level in dag.toposorted() for job in level):
        settings = _settings(json.loads(job.params.spec)) if job.output else None
        waits_for = job.input.get("after")
        before = {found[other] for other in dag.job_dependencies(job) if waits_for not in other.output}
        found[job] = digest_of(settings, sorted(before))
    return found


def _recorded_spec(dag: Any, job: Any) -> Any:
    """The one that its outputs were made with. Snakemake keeps each param's `repr`, without its name."""
    params = dag.workflow.persistence.params(job.output[0]) or ()
    return next((json.loads(ast.literal_eval(each)) for each in params if each.startswith("""'{"code": """)), None)


def _survey(dag: Any) -> list[dict[str, Any]]:
    return [
        {
            "rule": job.rule.name,
            "wildcards": dict(job.wildcards_dict),
            "inputs": list(map(str, job.input)),
            "outputs": list(map(str, job.output)),
            "log": str(job.log[0]),
            "spec": json.loads(job.params.spec),
            "lineage": lineage,
            "due": dag.needrun(job),
            "files": json.loads(job.params.files),
            "machine": json.loads(job.params.get("machine", "{}")),
            "threads": job.threads,
            "recorded": _recorded_spec(dag, job) if dag.needrun(job) else None,
        }
        for job, lineage in lineages(dag).items()
        if job.output
    ]


def begin(workflow: Any, config: Config) -> None:
    """Before the first job."""
    dag = workflow.dag
    if release_1.take_over():
        print(
            "WARNING: results/ is from an earlier release. Nothing in it is lost, but its runs are trained again "
            "unless you first accept them: stop, run `cxr keep` with the same settings, and start again.",
            file=sys.stderr,
        )
    lineage = lineages(dag)
    for job in dag.needrun_jobs():
        if job.output:
            repeats = job.input.get("after") or job.input.get("choice")  # a job that is itself forced
            forced = (job.rule in dag.forcerules and not repeats) or not dag.forcefiles.isdisjoint(job.output)
            Ticket(lineage[job], forced).issue(Path(job.output[0]))
    _retire_copies(dag, str(config.work_folder(config.dataset)))


def _retire_copies(dag: Any, current: str) -> None:
    """Remove the copies under results/ that would pass for current, should a job fail or nobody ask for them again.

    Those are the copies of what rests on a job that is due and, once others are published, those of another dataset.
    """
    due = {str(file) for job in dag.needrun_jobs() for file in job.output}
    publishing = [job for job in dag.needrun_jobs() if job.rule.name.startswith("publish")]
    for record in COPIES.glob("[!.]*.json"):
        if not (copied := read_record(record)):
            continue
        if due.intersection(copied["rests_on"]) or (publishing and copied["folder"] != current):
            for file in (*copied["copies"], record):
                Path(file).unlink(missing_ok=True)
    for job in publishing:
        copies = list(map(str, job.output))
        rests_on = [str(other.output[0]) for other in dag.bfs(dag._dependencies, job)]
        write_json({"folder": current, "copies": copies, "rests_on": rests_on}, COPIES / f"{digest_of(copies)}.json")
        for copy in copies:
            Path(copy).unlink(missing_ok=True)
