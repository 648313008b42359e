"""How far a job has come. It says so in a file beside its log, which the terminal and `cxr status` read."""

import io
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cxr_curriculum.storage import atomic

REUSED = "Settings and inputs are unchanged: reusing the earlier result."  # in a job's log
_recordings: list[list[tuple[str, tuple[float, float]]]] = []


def clock() -> tuple[float, float]:
    """Seconds on the wall, and of processor time, that of ended child processes included."""
    return time.monotonic(), time.process_time() + sum(os.times()[2:4])


def mark(moment: str) -> None:
    for marks in _recordings:
        marks.append((moment, clock()))


@contextmanager
def recorded_marks() -> Iterator[list[tuple[str, tuple[float, float]]]]:
    """For `cxr estimate`, which tells by them a job's steps from what it does only once."""
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def _file_beside(log: str | Path) -> Path:
    return Path(log).with_suffix(".progress")


class Meter(tqdm):
    """In a job it draws nothing, since several jobs share one terminal and a cluster's have none."""

    monitor_interval = 0

    def __init__(self, *arguments: Any, **options: Any) -> None:
        logs = [each.baseFilename for each in logging.getLogger().handlers if type(each) is logging.FileHandler]
        self.report, self.facts = _file_beside(logs[0]) if logs else None, dict[str, Any]()
        unseen = {"file": io.StringIO(), "disable": False, "mininterval": 2, "miniters": 1}
        self.opened = time.monotonic()
        mark("start")
        super().__init__(*arguments, **options | (unseen if logs else {"disable": bool(_recordings) or None}))

    def display(self, *arguments: Any, **options: Any) -> bool:
        if not self.report:
            return super().display(*arguments, **options)
        advanced, elapsed = self.n - self.initial, time.monotonic() - self.opened
        left = elapsed / advanced * (self.total - self.n) if advanced and self.total else None
        state = {"share": self.n / self.total if self.total else 0, "seconds_left": left, **self.facts}
        with suppress(OSError), atomic(self.report) as scratch:  # the job matters more than news of it
            scratch.write_text(json.dumps(state), encoding="utf-8")
        return True

    def close(self) -> None:
        super().close()
        if self.report:
            self.report.unlink(missing_ok=True)
            self.report = None  # tqdm closes once more when it is collected

    def __exit__(self, *error: Any) -> None:
        mark("end")
        super().__exit__(*error)


def progress_of(log: str | Path) -> dict[str, Any]:
    """`share`, `seconds_left` and, of a training, `step`. Empty if the job has no meter open."""
    with suppress(OSError, ValueError):
        return json.loads(_file_beside(log).read_bytes())
    return {}


def forget_progress(log: str | Path) -> None:
    """A killed job leaves its file behind."""
    _file_beside(log).unlink(missing_ok=True)


def log_text(log: str | Path) -> str:
    with suppress(OSError):
        return Path(log).read_text(encoding="utf-8", errors="replace")
    return ""


def failure_in(log: str | Path) -> str | None:
    """The error that a job's log ends with: its message, or the last line of its traceback."""
    _, found, error = log_text(log).rpartition(" ERROR ")
    if not found or " INFO " in error:
        return None
    return error.strip().splitlines()[-1] if "\nTraceback" in error else error.strip()


def in_words(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{int(seconds < 10 * size and unit != 'min')}f} {unit}"
    return f"{seconds:.0f} s"
