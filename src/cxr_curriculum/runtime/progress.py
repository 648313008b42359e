"""How far a job has come. It says so in a file beside its log, which the terminal and `cxr status` read."""

import io
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from tqdm import tqdm

from cxr_curriculum.storage import atomic

REUSED = "Settings and inputs are unchanged: reusing the earlier result."  # in a job's log


def _file_beside(log: str | Path) -> Path:
    return Path(log).with_suffix(".progress")


class Meter(tqdm):
    """In a job it draws nothing, since several jobs share one terminal and a cluster's have none."""

    monitor_interval = 0
    on_tick: ClassVar[Callable[[], None] | None] = None  # `cxr estimate` times a meter's start, updates and end

    def __init__(self, *arguments: Any, **options: Any) -> None:
        logs = [each.baseFilename for each in logging.getLogger().handlers if type(each) is logging.FileHandler]
        self.report, self.facts = _file_beside(logs[0]) if logs else None, dict[str, Any]()
        unseen = {"file": io.StringIO(), "disable": False, "mininterval": 2, "miniters": 1}
        self.opened, self.is_open = time.monotonic(), True
        super().__init__(*arguments, **options | (unseen if logs else {"disable": bool(Meter.on_tick) or None}))
        self.update(0)

    def update(self, n: float | None = 1) -> bool | None:
        if Meter.on_tick:
            Meter.on_tick()
        return super().update(n)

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
        if self.is_open:  # tqdm closes once more when it is collected
            self.is_open = False
            self.update(0)
            super().close()
            if self.report:
                self.report.unlink(missing_ok=True)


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
