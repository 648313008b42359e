"""Runs a rule's script: one typed object, a log, clear errors, and no costly work done twice.

python -m cxr_curriculum.runtime.jobs SCRIPTS --spec JSON --files JSON --log FILE
"""

import argparse
import atexit
import errno
import gc
import json
import logging
import os
import resource
import runpy
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, InstanceOf

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.migrations.first_results import adopted_entry
from cxr_curriculum.runtime.migrations.training_settings import without_later_settings
from cxr_curriculum.runtime.progress import REUSED, forget_progress
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.runtime.store.entries import Entry, Submission, has_settings
from cxr_curriculum.runtime.store.files import content_of, digest_of
from cxr_curriculum.runtime.store.reads import recorded_reads
from cxr_curriculum.runtime.store.receipts import Digests, Receipt, digest_at
from cxr_curriculum.storage import read_json, write_json

log = logging.getLogger("cxr_curriculum.runtime.jobs")
Files = dict[str, Any]  # a path, or a list of them, by name


def all_files(files: Files) -> list[Any]:
    return [path for each in files.values() for path in (each if isinstance(each, list) else [each])]


@dataclass
class Job:
    """What Snakemake says of the running job. `spec` is the rule's param, as `plan.specs.spec` makes it."""

    spec: dict[str, Any] = field(default_factory=dict)
    inputs: Files = field(default_factory=dict)
    outputs: Files = field(default_factory=dict)
    threads: int = 1
    cell: int | None = None  # of a grid with `pick`, the one whose job this is


class Task(BaseModel):
    """All that a script is given. A field is filled from the rule's input, output or value of its name."""

    model_config = ConfigDict(frozen=True, protected_namespaces=())
    job: InstanceOf[Job]

    def written(self) -> list[Path]:
        """All the files of its result, once it is done."""
        return all_files(self.job.outputs)


class StoredTask(Task):
    """A task whose outputs are kept in the store, and taken from there when its fingerprint comes up again."""

    keepable: ClassVar[bool] = False  # whether `cxr keep` may accept a result that other code made

    def contents(self, inputs: Files) -> object:
        """Digests of all that the result depends on in these inputs."""
        return {name: list(map(content_of, all_files({name: each}))) for name, each in inputs.items()}

    def may_be_kept(self) -> bool:
        return self.keepable

    def about(self) -> dict[str, Any]:
        """For its entry in the store."""
        return {key: self.job.spec[key] for key in ("loads", "values", "own_code")} | {"keepable": self.may_be_kept()}

    def restored(self) -> None:
        """Called when the outputs have come from the store."""

    @cached_property
    def _input_digests(self) -> object:
        return self.contents(self.job.inputs)

    def key_with(self, values: Mapping[str, Any]) -> str:
        """The key in the store of a result that was made from this job's inputs with these settings."""
        return digest_of(values, self.job.spec["content"], list(self.job.outputs), self._input_digests)

    @cached_property
    def entry(self) -> Entry:
        spec = self.job.spec
        return Entry.at(spec["script"], self.key_with(spec["values"]), spec["code"])

    def with_other_code(self) -> list[Entry]:
        """The stored results that differ from this job's in their code alone, the last used first."""
        same = [
            each
            for each, record in Entry.records(self.entry.kind).items()
            if each != self.entry and has_settings(record, self.job.spec)
            if each.key == self.key_with(record["values"])
        ]
        return sorted(same, key=lambda each: each.last_used, reverse=True)

    @property
    def workspace(self) -> Path:
        """Holds an unfinished job's state across kills."""
        self.entry.workspace.mkdir(parents=True, exist_ok=True)
        return self.entry.workspace


def _differs_by_upgrade(task: StoredTask, other: Entry) -> bool:
    own_code = task.job.spec["own_code"]
    return other.finished and other.record.get("own_code", own_code) == own_code


def _restore(task: StoredTask, submission: Submission) -> Entry | None:
    """The entry whose files are now the outputs: this job's own, or one that `cxr keep` accepted for this code."""
    own, outputs = task.entry, all_files(task.job.outputs)
    if own.finished and own.restore(outputs):
        return own
    if own.is_damaged:
        log.warning("%s is damaged, so %s is made again.", own.folder / "entry.json", outputs[0])
    others = task.with_other_code()
    kept = next((each for each in others if own.code in each.record["accepted"] and each.restore(outputs)), None)
    if not others and task.may_be_kept():
        kept = adopted_entry(own, task.job, outputs, submission.lineage, task.contents, task.about())
    if kept:
        if provenance := task.job.outputs.get("provenance"):
            note = {"code_digest": own.code, "date": kept.record["accepted"][own.code]}
            write_json(read_json(provenance) | {"kept": note}, provenance)
    elif "provenance" in task.job.outputs and any(_differs_by_upgrade(task, each) for each in others):
        log.warning(
            "%s is trained again, as this package has changed. `cxr keep` accepts the runs from before an upgrade.",
            outputs[0].parent,
        )
    return kept


def _run(main: Callable[[Any], None], task: Task, workspace: Path | None = None) -> Digests:
    """Gives the files that the user's own code read."""
    with recorded_reads(task.job.spec.get("loads", ()), workspace) as read:
        main(task)
    return read


def _run_once(main: Callable[[Any], None], task: StoredTask) -> dict[str, Any]:
    """Run it, unless the store has the outputs and the user did not force this job. Gives their entry's record."""
    outputs = all_files(task.job.outputs)
    submission = Submission.of(outputs[0])
    with task.entry.lock():
        if not submission.forced and (found := _restore(task, submission)):
            log.info(REUSED)
            found.note_use(outputs[0], submission.lineage)
            task.restored()
            return found.record
        task.entry.note_use(outputs[0], submission.lineage)
        if not submission.forced and not task.job.spec["own_code"]:  # an interrupted job has no record of that code
            values, defaults = task.job.spec["values"], task.job.spec.get("defaults", ())
            for each in (values, without_later_settings(values, defaults)):
                task.entry.take_up_unfinished(task.key_with(each))
        read = _run(main, task, task.entry.workspace)
        task.entry.save(outputs, task.about() | {"reads": read})
        task.entry.note_use(outputs[0], submission.lineage)  # again, since a forced job's entry is a new folder
        return task.entry.record


def run_task(main: Callable[[Any], None], task: Task) -> None:
    if isinstance(task, StoredTask) and not task.job.spec.get("rechecked"):
        record = _run_once(main, task)
        read, known = (
            record.get("reads", {}),
            dict(zip(all_files(task.job.outputs), record["files"].values(), strict=True)),
        )
        known.pop(task.job.outputs.get("provenance"), None)  # a kept run's is not as it was stored
    else:
        read, known = _run(main, task), {}
    if (written := task.written()) and not written[0].is_absolute():  # a trial writes elsewhere, and leaves none
        digests = {str(path): digest for path in written if (digest := known.get(path) or digest_at(path))}
        Receipt(digests, read, task.job.spec).save(written[0])


def _paths(files: Mapping[str, str | list[str]]) -> Files:
    return {name: Path(each) if isinstance(each, str) else list(map(Path, each)) for name, each in files.items()}


def job_of(spec: dict[str, Any], inputs: Mapping[str, Any], outputs: Mapping[str, Any], threads: int = 1) -> Job:
    chosen = None
    if "cells" in spec:  # a grid with `pick`, whose job is that of the cell that validation chose
        chosen = read_json(Path(inputs["choice"]))["cell"]
        spec, inputs = spec["cells"][chosen], spec["inputs"][chosen]
    inputs = {name: files for name, files in inputs.items() if files and name != "after"}
    return Job(spec, _paths(inputs), _paths(outputs), threads, chosen)


def task_of(main: Callable[..., None], job: Job, machine: Mapping[str, Any]) -> Task:
    kind: type[Task] = get_type_hints(main)["task"]
    machine = machine["cells"][job.cell] if job.cell is not None and "cells" in machine else machine
    given = merged(job.spec["values"], machine)
    for name, files in (job.inputs | job.outputs).items():
        listed = name in kind.model_fields and get_origin(kind.model_fields[name].annotation) is list
        given[name] = all_files({name: files}) if listed else files
    return kind.model_validate(given | {"job": job})


def _json(given: str) -> Any:
    """From the text itself, or from the file that it names."""
    return json.loads(given if given.startswith(("{", "[")) else Path(given).read_bytes())


def parse_command() -> tuple[argparse.Namespace, Job]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("scripts", type=Path)
    parser.add_argument("--spec", type=_json, required=True, help="the script, its code digest and its values")
    parser.add_argument("--files", type=_json, required=True, help="the inputs and the outputs, by name")
    parser.add_argument("--machine", type=_json, default={}, help="values that cannot change the result")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    flags = parser.parse_args()
    inputs, outputs = flags.files
    return flags, job_of(flags.spec, inputs, outputs, flags.threads)


def _start_log(path: Path) -> None:
    """Everything goes to the rule's log; warnings and errors go to the screen too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    screen = logging.StreamHandler()
    screen.setLevel(logging.WARNING)
    screen.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
    handlers: list[logging.Handler] = [logging.FileHandler(path, encoding="utf-8"), screen]
    forget_progress(path)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    for name in ("cxr_curriculum", "script"):
        logging.getLogger(name).setLevel(logging.INFO)


def peak_megabytes() -> float:
    """This process's largest resident size. On Linux, `ru_maxrss` would start from the parent's."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def load_script(path: Path) -> Callable[..., None]:
    return runpy.run_path(str(path), run_name="script")["main"]


def run_job(flags: argparse.Namespace, job: Job) -> int:
    """The exit status."""
    started = time.monotonic()
    # Imports make millions of objects that live to the end, and every full collection would walk through them all.
    gc.set_threshold(100_000, 20, 100)
    try:
        _start_log(flags.log)
        main = load_script(flags.scripts / f"{job.spec['script']}.py")
        run_task(main, task_of(main, job, flags.machine))
    except Exception as error:
        if isinstance(error, UserError):
            log.error("%s", error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            log.error("The disk is full under %s. Free some space and run the same command again.", Path.cwd())
        else:
            log.exception("The job failed.")
        return 1
    message = "Done in %.1f s (%.1f s of processor time), peak memory %.0f MB."
    log.info(message, time.monotonic() - started, sum(os.times()[:4]), peak_megabytes())
    return 0


def _leave(status: list[int]) -> None:
    """End the process without taking torch apart, which takes a tenth of a small job's time."""
    if status:
        logging.shutdown()
        sys.stdout.flush()
        os._exit(status[0])


if __name__ == "__main__":
    from cxr_curriculum.runtime import jobs  # scripts know `Task` under this name, not under __main__

    flags, job = jobs.parse_command()
    ended: list[int] = []
    if not job.spec["own_code"]:  # a user's code may leave files for Python to close
        atexit.register(_leave, ended)  # before the job, so that the libraries' own handlers run first
    ended.append(jobs.run_job(flags, job))
    gc.freeze()  # spares the last collection
    sys.exit(ended[0])
