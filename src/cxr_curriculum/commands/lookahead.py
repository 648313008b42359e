"""Tells which of the jobs that Snakemake would start will only take their result from the store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cxr_curriculum.commands.in_process import load_job, map_files
from cxr_curriculum.engine.dag import PlannedJob
from cxr_curriculum.engine.survey import Survey
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.jobs import Files, StoredTask, all_files
from cxr_curriculum.runtime.migrations import keeping
from cxr_curriculum.runtime.store.entries import Entry, has_settings
from cxr_curriculum.storage import read_json

# These are not stored, take seconds, and write nothing but their outputs.
_QUICK = (
    *("draw_demo", "catalogue_dataset", "extract_sections", "assemble_dataset", "prepare_examples", "import_head"),
    *("prepare_backbone", "predict_observations", "set_duration", "order_examples", "pick_cell", "control"),
    *("import_predictions", "select_studies"),
)


def _is_quick(spec: Mapping[str, Any]) -> bool:
    return spec.get("script") in _QUICK or spec.get("rechecked", False)


def spec_and_inputs(job: PlannedJob, cell: int = 0) -> tuple[dict[str, Any], Files]:
    """The job of a grid with `pick` has these for each of its cells."""
    spec = job["spec"]
    if "cells" in spec:
        return spec["cells"][cell], spec["inputs"][cell]
    return spec, {name: files for name, files in job["files"][0].items() if name != "after"}


class Lookahead:
    """A stored result is found by its inputs' content, which Snakemake may be about to make again.

    So those inputs are worked out first: from the store, or by running the quick jobs into `scratch`. That is done only
    for a job of which the store has a result with the same settings and code.
    """

    def __init__(self, planned: Survey, scratch: Path) -> None:
        self.scratch = scratch
        self.makers = {output: job for job in planned for output in job["outputs"]}
        self.records = Entry.records()
        self._known: dict[str, list[Path] | None] = {}

    def is_stored(self, job: PlannedJob) -> bool:
        """Whether a job that is due will only take its result from the store."""
        return not _is_quick(job["spec"]) and bool(keeping.is_accepted(job) or self._outputs(job))

    def chosen(self, job: PlannedJob) -> tuple[dict[str, Any], Files] | None:
        """The spec and inputs that the job will run with. None while a grid's best cell is unknown."""
        if "cells" not in job["spec"]:
            return spec_and_inputs(job)
        choice = self._file(job["files"][0]["choice"])
        return spec_and_inputs(job, read_json(choice)["cell"]) if choice else None

    def _file(self, path: str) -> Path | None:
        """A file with the content that `path` is going to have. None if only real work can tell."""
        if not (job := self.makers.get(path)) or not job["due"]:
            return Path(path)
        return outputs[job["outputs"].index(path)] if (outputs := self._outputs(job)) else None

    def _outputs(self, job: PlannedJob) -> list[Path] | None:
        first = job["outputs"][0]
        if first not in self._known:
            try:
                self._known[first] = self._find_outputs(job)
            except (UserError, OSError):  # the real job will say so, or a running one has just replaced a file
                self._known[first] = None
        return self._known[first]

    def _find_outputs(self, job: PlannedJob) -> list[Path] | None:
        if not (chosen := self.chosen(job)):
            return None
        spec, inputs = chosen
        alike = {
            entry: record
            for entry, record in self.records.items()
            if entry.kind == spec["script"] and spec["code"] in (entry.code, *record["accepted"])
            if has_settings(record, spec) and not entry.changed_reads
        }
        if not (alike or _is_quick(spec)) or not all(map(self._file, all_files(inputs))):
            return None
        outputs = map_files(job["files"][1], self.scratch.joinpath)
        main, task = load_job(spec, map_files(inputs, self._file), outputs, job["machine"])
        if spec["rechecked"] or not isinstance(task, StoredTask):
            main(task)
            return [self.scratch / path for path in job["outputs"]]
        entry = next((each for each, record in alike.items() if each.key == task.key_with(record["values"])), None)
        files = [entry.folder / name for name in alike[entry]["files"]] if entry else []
        return files if files and all(map(Path.is_file, files)) else None
