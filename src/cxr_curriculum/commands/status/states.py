"""Which of the jobs that Snakemake would start the store will spare, and the state of each run."""

import json
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import Timeout

from cxr_curriculum.commands.upkeep.results import acceptance, targets_in_use
from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.dag import PlannedJob as Job
from cxr_curriculum.engine.survey import Survey, survey
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.plan.digests import code_files
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.migrations import first_results
from cxr_curriculum.runtime.progress import failure_in, progress_of
from cxr_curriculum.runtime.store.entries import Entry, Submission, Use
from cxr_curriculum.runtime.store.receipts import Receipt, changed
from cxr_curriculum.storage import read_json

# These are not stored, take seconds, and write nothing but their outputs.
_REHEARSED = (
    *("draw_demo", "catalogue_dataset", "extract_sections", "assemble_dataset", "prepare_examples", "import_head"),
    *("prepare_backbone", "predict_observations", "set_duration", "order_examples", "pick_cell", "control"),
    "import_predictions",
)
_STARTING_SECONDS = 20  # from a job's first line in its log to its lock on the store


def _is_rehearsed(spec: Mapping[str, Any]) -> bool:
    return spec.get("script") in _REHEARSED or spec.get("rechecked", False)


def each_file(files: Mapping[str, Any], change: Any) -> dict[str, Any]:
    return {name: list(map(change, each)) if isinstance(each, list) else change(each) for name, each in files.items()}


@contextmanager
def unheard() -> Iterator[None]:
    """Jobs' warnings are for the real run to give."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class Foresight:
    """A stored result is found by its inputs' content, which Snakemake may be about to make again.

    So those inputs are worked out first: from the store, or by running the quick jobs into `scratch`. That is done only
    for a job of which the store has a result with the same settings and code.
    """

    def __init__(self, planned: Survey, scratch: Path) -> None:
        self.scratch = scratch
        self.makers = {output: job for job in planned for output in job["outputs"]}
        self.records = {entry: entry.record for entry in Entry.all() if entry.finished and not entry.is_set_aside}
        self._outputs: dict[str, list[Path] | None] = {}

    def is_stored(self, job: Job) -> bool:
        """Whether a job that is due will only take its result from the store."""
        output = Path(job["outputs"][0])
        adopted = first_results.left(output).exists() and first_results.accepted_on(output, acceptance(job))
        return not _is_rehearsed(job["spec"]) and bool(adopted or self.outputs(job))

    def file(self, path: str) -> Path | None:
        """A file with the content that `path` is going to have. None if only real work can tell."""
        if not (job := self.makers.get(path)) or not job["due"]:
            return Path(path)
        return outputs[job["outputs"].index(path)] if (outputs := self.outputs(job)) else None

    def outputs(self, job: Job) -> list[Path] | None:
        first = job["outputs"][0]
        if first not in self._outputs:
            try:
                self._outputs[first] = self._foresee(job)
            except (UserError, OSError):  # the real job will say so, or a running one has just replaced a file
                self._outputs[first] = None
        return self._outputs[first]

    def chosen(self, job: Job) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """Its spec and inputs: of a grid that picks, those of the chosen cell, once that is known."""
        spec, inputs = job["spec"], job["files"][0]
        if "cells" not in spec:
            return spec, {name: files for name, files in inputs.items() if name != "after"}
        if not (choice := self.file(inputs["choice"])):
            return None
        return spec["cells"][cell := read_json(choice)["cell"]], spec["inputs"][cell]

    def _foresee(self, job: Job) -> list[Path] | None:
        if not (chosen := self.chosen(job)):
            return None
        spec, inputs = chosen
        alike = [
            entry
            for entry, record in self.records.items()
            if entry.kind == spec["script"] and record["values"] == spec["values"]
            if spec["code"] in (entry.code, *record["accepted"]) and not entry.changed_reads
        ]
        paths = [path for each in inputs.values() for path in (each if isinstance(each, list) else [each])]
        if not (alike or _is_rehearsed(spec)) or not all(map(self.file, paths)):
            return None
        inputs = each_file(inputs, lambda path: str(self.file(path)))
        if inputs.get("manifest"):  # the demo's files lie beside it
            spec = spec | {"values": spec["values"] | {"root": str(Path(inputs["manifest"]).parent)}}
        outputs = each_file(job["files"][1], lambda path: str(self.scratch / path))
        main = jobs.load_script(SCRIPTS / f"{spec['script']}.py")
        task = jobs.task_of(main, jobs.job_of(spec, inputs, outputs), job["machine"])
        if spec["rechecked"] or not isinstance(task, jobs.StoredTask):
            main(task)
            return [self.scratch / path for path in job["outputs"]]
        entry = next((each for each in alike if each.key == task.entry.key), None)
        files = [entry.folder / name for name in self.records[entry]["files"]] if entry else []
        return files if files and all(map(Path.is_file, files)) else None


def changed_settings(before: Any, now: Any, key: str = "") -> list[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        keys = dict.fromkeys([*now, *before])
        return [each for name in keys for each in changed_settings(before.get(name), now.get(name), f"{key}.{name}")]
    name = key.removeprefix(".").removeprefix("blueprint.")
    return [f"`{name}` from {json.dumps(before)} to {json.dumps(now)}"] * (before != now)


def _changes(spec: Mapping[str, Any], before: Mapping[str, Any], made: float) -> list[str]:
    """Between a job's spec and that of its last result."""
    found = [f"the setting {change}" for change in changed_settings(before["values"], spec["values"])]
    if before.get("content", spec["content"]) != spec["content"]:
        found.append("the files that it reads")
    if before["code"] != spec["code"]:
        files = code_files(SCRIPTS / f"{spec['script']}.py", [path.partition(":")[0] for path in spec["loads"]])
        edited = sorted("/".join(file.parts[-2:]) for file in files if file.stat().st_mtime > made)
        whose = "its code" if before.get("own_code", spec["own_code"]) == spec["own_code"] else "your code"
        found.append(f"{whose} ({', '.join(edited)})" if 0 < len(edited) <= 3 else whose)
    found += [f"{path}, which your code reads" for path in changed(before.get("reads", {}))]
    return found


class Status:
    def __init__(self, foresight: Foresight) -> None:
        self.foresight = foresight
        self.uses: dict[str, list[tuple[Use, Entry]]] = {}  # by output, the latest last
        for use, entry in sorted(((use, each) for each in Entry.all() for use in each.uses()), key=lambda p: p[0].time):
            self.uses.setdefault(use.output, []).append((use, entry))

    def _last_result(self, job: Job) -> tuple[dict[str, Any], float] | None:
        """The spec that its outputs were last made with, and when."""
        records, output = self.foresight.records, Path(job["outputs"][0])
        recorded = receipt.spec if (receipt := Receipt.of(output)) else {}
        finished = [(use, entry) for use, entry in self.uses.get(job["outputs"][0], []) if entry in records]
        if finished:
            use, entry = finished[-1]
            code = job["spec"].get("code")
            spec = {
                "values": records[entry]["values"],
                "code": code if code in records[entry]["accepted"] else entry.code,
            } | {key: records[entry][key] for key in records[entry].keys() & {"own_code", "reads"}}
            return spec | {key: recorded[key] for key in recorded.keys() & {"content"}}, use.time
        return (recorded, output.stat().st_mtime) if recorded and output.exists() else None

    def _own_changes(self, job: Job) -> list[str]:
        last, chosen = self._last_result(job), self.foresight.chosen(job)
        return _changes(chosen[0], *last) if last and chosen and "values" in last[0] else []

    def _causes_before(self, job: Job, seen: set[str]) -> Iterator[str]:
        """Changes to the jobs that it rests on and that are still to be made again."""
        for path in job["inputs"]:
            maker = self.foresight.makers.get(path)
            if maker and maker["due"] and (output := maker["outputs"][0]) not in seen:
                seen.add(output)
                if changes := self._own_changes(maker):
                    yield f"the input {output}, through {' and '.join(changes)}"
                else:
                    yield from self._causes_before(maker, seen)

    def _why(self, job: Job, made: float) -> str:
        causes = self._own_changes(job) or list(self._causes_before(job, set()))
        if not causes:
            newer = [path for path in job["inputs"] if not Path(path).exists() or Path(path).stat().st_mtime > made]
            causes = [f"its input {', '.join(newer[:3])}" if newer else "its stored files"]
        advice = ". `cxr keep` would keep it" * (len(causes) == 1 and causes[0].startswith("its code"))
        return f"Changed: {'; '.join(causes[:3])}{f'; and {len(causes) - 3} more' * (len(causes) > 3)}{advice}."

    def _is_running(self, job: Job) -> bool:
        """A job holds its entry's lock, and the system frees that when the job ends in any way."""
        log, uses = Path(job["log"]), self.uses.get(job["outputs"][0], [])
        for _, entry in uses[-1:]:
            try:
                with entry.lock(wait=False):
                    pass
            except Timeout:
                return True
        if not log.exists() or (status := log.stat()).st_size or (uses and uses[-1][0].time >= status.st_mtime):
            return False
        return time.time() - status.st_mtime < _STARTING_SECONDS and any(Path(".snakemake/locks").glob("*"))

    def of(self, job: Job) -> dict[str, Any]:
        output, log = Path(job["outputs"][0]), job["log"]
        if self._is_running(job):
            return {"state": "running", "step": None, "seconds_left": None, **progress_of(log), "log": log}
        if not job["due"]:
            return {"state": "done", "in_place": True}
        if self.foresight.is_stored(job):
            return {"state": "done", "in_place": False}
        # An attempt with other settings says nothing about these.
        begun = [(use, entry) for use, entry in self.uses.get(str(output), []) if use.lineage == job["lineage"]]
        tried = Submission.of(output).lineage == job["lineage"] and not output.exists()
        if tried and (cause := failure_in(log)):
            return {"state": "failed", "reason": cause, "log": log}
        if begun and not (entry := begun[-1][1]).finished and entry.code == job["spec"].get("code", entry.code):
            resumes = any(entry.workspace.glob("[!.]*.pt"))
            return {
                "state": "interrupted",
                "reason": f"It {'resumes from its checkpoint' if resumes else 'starts anew'}.",
                "log": log,
            }
        if last := self._last_result(job):
            return {"state": "out of date", "reason": self._why(job, last[1])}
        if output.exists() or first_results.left(output).exists():
            return {"state": "out of date", "reason": "An earlier release made it. `cxr keep` may keep it."}
        return {"state": "not started"}


def _targets(config: Config) -> list[str]:
    """The user's own experiments, and every seed of those that a run has planned. In a new project, Table 4's."""
    plan, targets = plan_of(config, config.dataset), targets_in_use(config)
    for name in plan.trained:
        runs = [plan.run_file(name, "weights.safetensors").format(seed=seed) for seed in config.seeds]
        if Path(runs[0]).parents[1].exists() or any(Submission.of(Path(run)).lineage for run in runs):
            targets += runs
    wanted = any("/runs/" in target or "/scores/" in target for target in targets)
    return list(dict.fromkeys(map(str, targets if wanted else table_plan(config, "table4", config.dataset).files())))


def run_states(config: Config, settings: Sequence[str]) -> list[dict[str, Any]]:
    """`settings` are KEY=VALUE, as `config` was made from."""
    planned = survey(_targets(config), settings)
    with TemporaryDirectory() as scratch, unheard():
        status = Status(Foresight(planned, Path(scratch)))
        runs = [
            {"experiment": run["system"], "seed": int(run["seed"]), "dataset": run["dataset"], **status.of(job)}
            for job in planned
            if job["rule"] == "train" and (run := job["wildcards"])
        ]
    return sorted(runs, key=lambda run: (run["dataset"], run["experiment"], run["seed"]))
