"""`cxr status`: the state of each run, and why one is out of date."""

import json
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import Timeout

from cxr_curriculum.commands.in_process import without_warnings
from cxr_curriculum.commands.lookahead import Lookahead
from cxr_curriculum.commands.upkeep import targets_in_use
from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.dag import PlannedJob
from cxr_curriculum.engine.survey import survey
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.plan.digests import code_files
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.specs import modules_of
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.runtime.migrations import first_results
from cxr_curriculum.runtime.progress import failure_in, progress_of
from cxr_curriculum.runtime.store.entries import Entry, Submission, Use
from cxr_curriculum.runtime.store.receipts import Receipt, changed

_STARTING_SECONDS = 20  # from a job's first line in its log to its lock on the store


def changed_settings(before: Any, now: Any, defaults: Collection[str], key: str = "") -> Iterator[str]:
    """Each difference in words. A setting that is new since `before` is none while it is at its default."""
    if isinstance(before, dict) and isinstance(now, dict):
        for name in now | before:
            path = f"{key}.{name}".removeprefix(".")
            if name in before or not any(f"{path}.".startswith(f"{default}.") for default in defaults):
                yield from changed_settings(before.get(name), now.get(name), defaults, path)
    elif before != now:
        yield f"`{key.removeprefix('blueprint.')}` from {json.dumps(before)} to {json.dumps(now)}"


def _changes(spec: Mapping[str, Any], before: Mapping[str, Any], made: float) -> list[str]:
    """What differs between a job's spec and that of its last result, which dates from `made`."""
    found = [f"the setting {change}" for change in changed_settings(before["values"], spec["values"], spec["defaults"])]
    if before.get("content", spec["content"]) != spec["content"]:
        found.append("the files that it reads")
    if before["code"] != spec["code"]:
        files = code_files(SCRIPTS / f"{spec['script']}.py", modules_of(spec["loads"]))
        edited = sorted("/".join(file.parts[-2:]) for file in files if file.stat().st_mtime > made)
        whose = "its code" if before.get("own_code", spec["own_code"]) == spec["own_code"] else "your code"
        found.append(f"{whose} ({', '.join(edited)})" if 0 < len(edited) <= 3 else whose)
    found += [f"{path}, which your code reads" for path in changed(before.get("reads", {}))]
    return found


class Status:
    def __init__(self, lookahead: Lookahead) -> None:
        self.lookahead = lookahead
        self.uses: dict[str, list[tuple[Use, Entry]]] = {}  # by output, the latest last
        for use, entry in sorted(((use, each) for each in Entry.all() for use in each.uses()), key=lambda p: p[0].time):
            self.uses.setdefault(use.output, []).append((use, entry))

    def _last_result(self, job: PlannedJob) -> tuple[dict[str, Any], float] | None:
        """The spec that its outputs were last made with, and when."""
        records, output = self.lookahead.records, Path(job["outputs"][0])
        recorded = receipt.spec if (receipt := Receipt.of(output)) else {}
        finished = [(use, entry) for use, entry in self.uses.get(job["outputs"][0], []) if entry in records]
        if finished:
            use, entry = finished[-1]
            record, code = records[entry], job["spec"].get("code")
            spec = record | {"code": code if code in record["accepted"] else entry.code}
            return spec | {key: recorded[key] for key in recorded.keys() & {"content"}}, use.time
        return (recorded, output.stat().st_mtime) if recorded and output.exists() else None

    def _own_changes(self, job: PlannedJob) -> list[str]:
        last, chosen = self._last_result(job), self.lookahead.chosen(job)
        return _changes(chosen[0], *last) if last and chosen and "values" in last[0] else []

    def _causes_before(self, job: PlannedJob, seen: set[str]) -> Iterator[str]:
        """Changes to the jobs that it rests on and that are still to be made again."""
        for path in job["inputs"]:
            maker = self.lookahead.makers.get(path)
            if maker and maker["due"] and (output := maker["outputs"][0]) not in seen:
                seen.add(output)
                if changes := self._own_changes(maker):
                    yield f"the input {output}, through {' and '.join(changes)}"
                else:
                    yield from self._causes_before(maker, seen)

    def _why(self, job: PlannedJob, made: float) -> str:
        causes = self._own_changes(job) or list(self._causes_before(job, set()))
        if not causes:
            newer = [path for path in job["inputs"] if not Path(path).exists() or Path(path).stat().st_mtime > made]
            causes = [f"its input {', '.join(newer[:3])}" if newer else "its stored files"]
        advice = ". `cxr keep` would keep it" if len(causes) == 1 and causes[0].startswith("its code") else ""
        more = f"; and {len(causes) - 3} more" if len(causes) > 3 else ""
        return f"Changed: {'; '.join(causes[:3])}{more}{advice}."

    def _is_running(self, job: PlannedJob) -> bool:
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

    def of(self, job: PlannedJob) -> dict[str, Any]:
        output, log = Path(job["outputs"][0]), job["log"]
        if self._is_running(job):
            return {"state": "running", "step": None, "seconds_left": None, **progress_of(log), "log": log}
        if not job["due"]:
            return {"state": "done", "in_place": True}
        if self.lookahead.is_stored(job):
            return {"state": "done", "in_place": False}
        # An attempt with other settings says nothing about these.
        begun = [(use, entry) for use, entry in self.uses.get(str(output), []) if use.lineage == job["lineage"]]
        tried = Submission.of(output).lineage == job["lineage"] and not output.exists()
        if tried and (cause := failure_in(log)):
            return {"state": "failed", "reason": cause, "log": log}
        if begun and not (entry := begun[-1][1]).finished and entry.code == job["spec"].get("code", entry.code):
            reason = "It resumes from its checkpoint." if any(entry.workspace.glob("[!.]*.pt")) else "It starts anew."
            return {"state": "interrupted", "reason": reason, "log": log}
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
    with TemporaryDirectory() as scratch, without_warnings():
        status = Status(Lookahead(planned, Path(scratch)))
        runs = [
            {"experiment": run["system"], "seed": int(run["seed"]), "dataset": run["dataset"], **status.of(job)}
            for job in planned
            if job["rule"] == "train" and (run := job["wildcards"])
        ]
    return sorted(runs, key=lambda run: (run["dataset"], run["experiment"], run["seed"]))
