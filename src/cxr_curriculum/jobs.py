"""Runs a workflow script: typed arguments, a log, clear errors, and reuse of work already done."""

import argparse
import errno
import gc
import hashlib
import inspect
import json
import logging
import os
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from pydantic import TypeAdapter

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import atomic, write_text

log = logging.getLogger(__name__)
LARGE_FILE_BYTES = 2**28


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _remembered_digest(path: Path) -> str:
    """A large file is read once for as long as it stands unchanged: MIMIC-CXR's region features are 76 GB."""
    status = path.stat()
    if status.st_size < LARGE_FILE_BYTES or Path("results").resolve() not in path.resolve().parents:
        return file_digest(path)
    memo, stamp = path.parent / ".cache" / f"{path.name}.digest", f"{status.st_size} {status.st_mtime_ns} "
    if not memo.exists() or not memo.read_text().startswith(stamp):
        write_text(stamp + file_digest(path), memo)
    return memo.read_text().removeprefix(stamp)


@dataclass
class Job:
    """What Snakemake says of the running job. A script gets it by naming a parameter `job`."""

    spec: str
    inputs: Sequence[Path]
    outputs: Sequence[Path]
    threads: int = 1

    @cached_property
    def fingerprint(self) -> str:
        """Same settings, code and input bytes give the same fingerprint."""
        return self.fingerprint_of(*map(_remembered_digest, self.inputs))

    def fingerprint_of(self, *parts: str) -> str:
        return hashlib.sha256(json.dumps([self.spec, *parts]).encode()).hexdigest()[:20]

    @property
    def cache(self) -> Path:
        """Beside the outputs but not among them, since Snakemake deletes those before it starts a job."""
        return self.outputs[0].parent / ".cache" / self.outputs[0].name

    @property
    def workspace(self) -> Path:
        """Holds an unfinished job's state across kills; it is removed when the job finishes or its inputs change."""
        folder = self.cache / f"{self.fingerprint}.unfinished"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def once(self, work: Callable[[], None], fingerprint: str | None = None) -> None:
        """Call `work`, which writes the output files, unless they are kept from a job with this fingerprint."""
        fingerprint = fingerprint or self.fingerprint
        kept = self.cache / fingerprint
        with self._alone():
            for stale in self.cache.iterdir():
                if stale.is_dir() and not stale.name.startswith(fingerprint):
                    shutil.rmtree(stale)
            if kept.is_dir():
                log.info("Settings, code and inputs are unchanged: reusing the earlier result.")
                for number, output in enumerate(self.outputs):
                    output.unlink(missing_ok=True)
                    _link(kept / str(number), output)
                return
            work()
            with atomic(kept) as scratch:
                for number, output in enumerate(self.outputs):
                    _link(output, scratch / str(number))
            shutil.rmtree(self.cache / f"{fingerprint}.unfinished", ignore_errors=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        self.cache.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.cache / "lock", blocking=False):
                yield
        except Timeout:
            raise UserError(f"Another job is writing {self.outputs[0]}. Wait for it, or stop it.") from None


def _link(source: Path, target: Path) -> None:
    """A hard link costs no disk space; file systems without them get a copy."""
    with atomic(target) as scratch:
        try:
            scratch.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, scratch)


def _parse(main: Callable[..., None]) -> tuple[Job, Path, dict[str, Any]]:
    """Each parameter of `main` comes from the flag of its name, or else from the values in `--spec`."""
    types = get_type_hints(main)
    parameters = inspect.signature(main).parameters
    parser = argparse.ArgumentParser(description=inspect.getdoc(sys.modules[main.__module__]), allow_abbrev=False)
    parser.add_argument("--spec", required=True, help="JSON: the code digest and the settings")
    parser.add_argument("--hardware", type=json.loads, default={}, help="JSON: settings that are no part of the spec")
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--job-inputs", type=Path, nargs="*", default=[])
    parser.add_argument("--job-outputs", type=Path, nargs="*", default=[])
    for name in parameters.keys() - {"job"}:
        # A flag with no value is a rule's optional input that is absent.
        parser.add_argument(f"--{name.replace('_', '-')}", nargs="*" if get_origin(types[name]) is list else "?")
    flags = parser.parse_args()
    job = Job(flags.spec, flags.job_inputs, flags.job_outputs, flags.threads)
    given = json.loads(flags.spec)["values"] | {k: v for k, v in vars(flags).items() if v not in (None, "")}
    given |= {name: given.get(name, {}) | values for name, values in flags.hardware.items()}
    arguments = {name: TypeAdapter(types[name]).validate_python(given[name]) for name in parameters if name in given}
    return job, flags.log, arguments | ({"job": job} if "job" in parameters else {})


def _start_log(path: Path) -> None:
    """Everything goes to the rule's log; warnings and errors go to the screen too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    screen = logging.StreamHandler()
    screen.setLevel(logging.WARNING)
    screen.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
    handlers: list[logging.Handler] = [logging.FileHandler(path, encoding="utf-8"), screen]
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    for name in ("cxr_curriculum", "__main__"):
        logging.getLogger(name).setLevel(logging.INFO)


def peak_megabytes() -> float:
    """This process's largest resident size. On Linux, `ru_maxrss` would start from the parent's."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def run_script(main: Callable[..., None], reuse: bool = False) -> None:
    """Run a rule's `main`. With `reuse`, a rerun with the same fingerprint restores the outputs and returns."""
    job, log_path, arguments = _parse(main)
    _start_log(log_path)
    gc.freeze()  # or every collection, and the exit, would walk through all that torch has imported
    started = time.monotonic()
    try:
        if reuse:
            job.once(lambda: main(**arguments))
        else:
            main(**arguments)
    except Exception as error:
        if isinstance(error, UserError):
            log.error("%s", error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            log.error("The disk is full under %s. Free some space and run the same command again.", Path.cwd())
        else:
            log.exception("The job failed.")
        sys.exit(1)
    message = "Done in %.1f s (%.1f s of processor time), peak memory %.0f MB."
    log.info(message, time.monotonic() - started, sum(os.times()[:4]), peak_megabytes())
