"""The logger plugin `cxr`. It shows progress and failures in place of Snakemake's account of every job.

It prints whole lines and never redraws one, so jobs' warnings cannot garble it, and a file reads like the screen.
"""

import logging
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snakemake.logging import DefaultFilter, logger
from snakemake.settings.enums import Quietness
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from cxr_curriculum.runtime.progress import REUSED, failure_in, in_words, log_text, progress_of
from cxr_curriculum.storage import read_table

# Between lines of progress lies a share of the time so far, within these seconds.
PAUSE_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 15, 600
MOST_JOBS = 3  # that a line of progress names
MUCH_UNSEEN = 0.1  # of the training examples. A table notes smaller shares too.
# Snakemake's words on a failure, which repeat ours or hold the job's whole command.
_REPEATS = re.compile(r"CalledProcessError|Exiting because a job|At least one job did not|Shutting down, this might")
_RESTART = re.compile(r"Trying to restart job (\d+)")


def announce(text: str, **facts: Any) -> None:
    """Say something through Snakemake's log, which keeps it in order. The plugin also reads the `facts`."""
    logger.info(text, extra={"announced": facts, "quietness": Quietness.PROGRESS})


@dataclass
class _Running:
    rule: str
    log: str
    is_local: bool
    files: Sequence[str] = ()  # its inputs and outputs
    since: float = field(default_factory=time.monotonic)

    @property
    def name(self) -> str:
        """Such as `train cnn_hlstm/seed0`, from the path of its log."""
        return self.log.partition("/logs/")[2].removesuffix(".log").replace("/", " ", 1) or self.rule


def _never_seen(files: Sequence[str]) -> str:
    """A sentence on the training examples that a finished run did not draw, if they are many."""
    from cxr_curriculum.reporting.tables.training_facts import steps_and_unseen  # which imports polars

    named = {Path(file).name: Path(file) for file in files}
    with suppress(LookupError, OSError):  # a job of a user's own rule, or files that a later job has replaced
        unseen = steps_and_unseen(named["trace.parquet"], read_table(named["train.parquet"], ["id"]).height)[1]
        return f" It never saw {unseen:.0%} of the training examples." if unseen and unseen >= MUCH_UNSEEN else ""
    return ""


class Terminal(LogHandlerBase):
    writes_to_stream, writes_to_file, needs_rulegraph = True, False, False
    has_filter, has_formatter = True, False

    def __post_init__(self) -> None:
        asked = self.common_settings
        self.stream = sys.stdout if asked.stdout else sys.stderr
        self.snakemakes_filter = DefaultFilter(
            asked.quiet, asked.debug_dag, asked.verbose, asked.dryrun, asked.printshellcmds
        )
        self.in_full = any((asked.dryrun, asked.quiet, asked.verbose, asked.printshellcmds, asked.debug_dag))
        self.in_full |= asked.show_failed_logs
        self.silent = not {Quietness.ALL, Quietness.PROGRESS}.isdisjoint(asked.quiet or ())
        self.executing, self.ended = False, threading.Event()
        self.running: dict[int, _Running] = {}  # by Snakemake's number
        self.failures: dict[int, str] = {}
        self.runs: Counter[str] = Counter()
        self.total, self.done, self.started = 0, 0, time.monotonic()

    def _say(self, text: str) -> None:
        if text:
            print(text, file=self.stream, flush=True)

    def _passes_on(self, record: logging.LogRecord, event: Any) -> bool:
        """Whether Snakemake's own line is shown. --list, --summary and the like never start the workflow."""
        self.executing |= event == LogEvent.WORKFLOW_STARTED
        if self.in_full or not self.executing or record.msg.startswith("Nothing to be done"):
            return True
        repeats = event == LogEvent.JOB_ERROR or (self.total and _REPEATS.search(record.msg))
        return hasattr(record, "announced") or (record.levelno >= logging.WARNING and not repeats)

    def emit(self, record: logging.LogRecord) -> None:
        event, told = getattr(record, "event", None), vars(record)
        if self._passes_on(record, event) and self.snakemakes_filter.filter(record):
            self._say(self.format(record))
        facts = told.get("announced", {})
        if self.silent:
            return
        if "jobs" in facts:
            self.total, self.runs["up to date"], self.started = facts["jobs"], facts["current_runs"], time.monotonic()
            threading.Thread(target=self._keep_telling, daemon=True).start()
        elif "succeeded" in facts:
            self._end(facts["succeeded"])
        elif event == LogEvent.JOB_INFO and told["output"] and told["log"] and self.total:
            files = [*told["input"], *told["output"]]
            self.running[told["jobid"]] = _Running(told["rule_name"], str(told["log"][0]), told["local"], files)
        elif event == LogEvent.JOB_FINISHED and told["job_id"] in self.running:
            self.failures.pop(told["job_id"], None)
            self._finished(self.running.pop(told["job_id"]))
        elif event == LogEvent.JOB_ERROR and told["jobid"] not in self.failures.keys() - self.running.keys():
            self._failed(told)
        elif (restart := _RESTART.match(record.msg)) and int(restart[1]) in self.failures:
            self._say(f"{self.failures[int(restart[1])].partition(' failed: ')[0]} is started again.")

    def _finished(self, job: _Running) -> None:
        self.done += 1
        if job.rule == "train":
            reused = REUSED in log_text(job.log)
            self.runs["from the store" if reused else "trained"] += 1
            if not reused:
                took = in_words(time.monotonic() - job.since)
                self._say(f"Trained {job.name.partition(' ')[2]} in {took}.{_never_seen(job.files)}")

    def _failed(self, told: dict[str, Any]) -> None:
        logs = [str(log) for log in told["log"]]
        job = self.running.pop(told["jobid"], None) or _Running(told["rule_name"], "".join(logs[:1]), True)
        logged = failure_in(job.log)
        # Without one, the scheduler may know why. A local job's message is only that its command failed.
        cause = logged or (None if job.is_local else told["rule_msg"])
        cause = cause or "It left no message: it was interrupted, or killed, perhaps for lack of memory."
        logs = [str(Path(log).absolute()) for log in logs if Path(log).exists()]
        where = f"\n  Log: {', '.join(logs)}" if logs else ""
        self.failures[told["jobid"]] = f"{job.name} failed: {cause}{where}"
        if self.running or not job.is_local:  # the end may be hours away
            self._say(f"{job.name} failed.{where}" if logged and job.is_local else self.failures[told["jobid"]])

    def progress_line(self) -> str:
        """With no time for the whole: jobs that have not started can take anything from a second to days."""
        shares = [(progress_of(job.log).get("share"), job.name) for job in self.running.values()]
        jobs = [f"{name} {share:.0%}" for share, name in shares if share is not None]
        jobs += [name for share, name in shares if share is None]
        now = f" Now: {', '.join(jobs[:MOST_JOBS])}" if jobs else ""
        more = f" and {len(jobs) - MOST_JOBS} more" if len(jobs) > MOST_JOBS else ""
        return f"[{in_words(time.monotonic() - self.started)}] {self.done} of {self.total} jobs done.{now}{more}"

    def _keep_telling(self) -> None:
        pause: float = SHORTEST_PAUSE
        while not self.ended.wait(pause):
            assert self.lock
            with self.lock:  # which `emit` is called under
                self._say(self.progress_line())
            pause = min(max(PAUSE_SHARE * (time.monotonic() - self.started), SHORTEST_PAUSE), LONGEST_PAUSE)

    def _end(self, succeeded: bool) -> None:
        self.ended.set()
        counts = f" Runs: {self.runs['trained']} trained, {self.runs['from the store']} from the store"
        counts += f", {self.runs['up to date']} up to date." if self.runs["up to date"] else "."
        took = f"{'Done in' if succeeded else 'Stopped after'} {in_words(time.monotonic() - self.started)}."
        self._say("\n".join([took + (counts if self.runs.total() else ""), *self.failures.values()]))
