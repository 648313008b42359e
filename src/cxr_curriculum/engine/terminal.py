"""What a run shows in place of Snakemake's account of every job: the plan, progress, failures, and the tables.

It prints whole lines and never redraws one, so jobs' warnings cannot garble it, and a file reads like the screen.
"""

import logging
import os
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from snakemake.settings.enums import Quietness
from snakemake_interface_logger_plugins.common import LogEvent

from cxr_curriculum.runtime.progress import REUSED, failure_in, forget_progress, in_words, log_text, progress_of

# Between lines of progress lies a share of the time so far, within these seconds.
PAUSE_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE = 0.25, 15, 600
MOST_TABLES, MOST_JOBS = 3, 3  # shown in full, and named in a line of progress
# Snakemake's words on a failure, which repeat ours or hold the job's whole command.
_REPEATS = re.compile(r"CalledProcessError|Exiting because a job|At least one job did not|Shutting down, this might")


def _say(text: str) -> None:
    sys.stderr.write(f"{text}\n")
    sys.stderr.flush()


def name_of(job: Any) -> str:
    """Such as `train cnn_hlstm/seed0`, from the path of its log."""
    below = str(job.log[0]).partition("/logs/")[2].removesuffix(".log") if job.log else ""
    return below.replace("/", " ", 1) or job.rule.name


def table_lines(markdown: str) -> list[str]:
    """The title, the measured figures, and the notes on how to read them. The file has the rest."""
    head, *sections = markdown.split("\n## ")
    shown = [*head.splitlines(), *(sections[0].splitlines()[1:] if sections else ())]
    notes = [line for section in sections[1:] for line in section.splitlines() if line.startswith("- ")]
    return [line.removeprefix("# ") for line in (*shown, *notes) if line]


class Terminal(logging.Handler):
    """Follows Snakemake's log records."""

    def __init__(self, workflow: Any) -> None:
        super().__init__()
        self.workflow, self.executing, self.ended = workflow, False, threading.Event()
        self.waiting: dict[int, Any] = {}  # by Snakemake's number; the running ones too
        self.running: dict[int, float] = {}  # since when
        self.failures: dict[int, str] = {}
        self.runs: Counter[str] = Counter()
        self.total, self.started = 0, time.monotonic()
        output = workflow.output_settings
        self.silent = output.dryrun or not workflow.is_main_process
        self.silent |= not {Quietness.ALL, Quietness.PROGRESS}.isdisjoint(output.quiet or ())
        if self.silent:
            return
        logger = workflow.logger_manager.logger
        logger.addHandler(self)
        if not (output.quiet or output.verbose or output.printshellcmds or output.debug_dag or output.show_failed_logs):
            for handler in logger.handlers:
                if handler.name == "DefaultStreamHandler":  # Snakemake's own log file still gets everything
                    handler.addFilter(self.shows)

    def shows(self, record: logging.LogRecord) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        self.executing |= event == LogEvent.WORKFLOW_STARTED  # --list, --summary and the like never come to this
        if not self.executing or text.startswith("Nothing to be done"):
            return True
        repeats = event == LogEvent.JOB_ERROR or (self.total and _REPEATS.search(text))
        return record.levelno >= logging.WARNING and not repeats

    def begin(self) -> None:
        if self.silent:
            return
        dag = self.workflow.dag
        self.waiting = {dag.jobid(job): job for job in dag.needrun_jobs() if job.log or job.output}
        self.total, self.started = len(self.waiting), time.monotonic()
        due = sum(job.rule.name == "train" for job in self.waiting.values())
        self.runs["up to date"] = sum(job.rule.name == "train" for job in dag.jobs) - due
        runs = f" Runs to train, or to take from the store: {due}." * bool(due)
        _say(f"Plan: {self.total} job{'s' * (self.total != 1)}.{runs} --dry-run lists them.")
        threading.Thread(target=self._keep_telling, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        event, number = getattr(record, "event", None), getattr(record, "jobid", getattr(record, "job_id", -1))
        if not (job := self.waiting.get(number)):
            return
        if event == LogEvent.JOB_INFO:
            self.running[number] = time.monotonic()
            for log in job.log:
                forget_progress(log)
        elif event == LogEvent.JOB_FINISHED:
            self.failures.pop(number, None)
            self._finished(self.waiting.pop(number), time.monotonic() - self.running.pop(number, self.started))
        elif event == LogEvent.JOB_ERROR and self.running.pop(number, None):
            self._failed(number, job, record)

    def _finished(self, job: Any, seconds: float) -> None:
        reused = any(REUSED in log_text(log) for log in job.log)
        if job.rule.name == "train":
            self.runs["from the store" if reused else "trained"] += 1
            if not reused:
                _say(f"Trained {name_of(job).partition(' ')[2]} in {in_words(seconds)}.")

    def _failed(self, number: int, job: Any, record: logging.LogRecord) -> None:
        logs = [os.path.abspath(log) for log in getattr(record, "log", ()) if Path(log).exists()]  # noqa: PTH100
        logged = failure_in(job.log[0]) if job.log else None
        # Without one, the scheduler may know why. A local job's message is only that its command failed.
        told = "" if job.is_local else str(getattr(record, "rule_msg", None) or "")
        cause = logged or told or "It left no message: it was interrupted, or killed, perhaps for lack of memory."
        where = f"\n  Log: {', '.join(logs)}" * bool(logs)
        self.failures[number] = f"{name_of(job)} failed: {cause}{where}"
        seen = logged and job.is_local  # the job has printed it
        if job.restart_times >= job.attempt:
            _say(f"{name_of(job)} stopped, and is started again." + f" {cause}" * (not seen))
        elif self.running or self.workflow.execution_settings.keep_going:  # the end may be hours away
            _say(f"{name_of(job)} failed.{where}" if seen else self.failures[number])

    def progress_line(self) -> str:
        """With no time for the whole: jobs that have not started can take anything from a second to days."""
        meters = {number: progress_of(job.log[0]) for number in self.running if (job := self.waiting[number]).log}
        jobs = [
            name_of(self.waiting[number]) + (f" {meters[number]['share']:.0%}" if meters.get(number) else "")
            for number in sorted(self.running, key=lambda number: not meters.get(number))
        ]
        now = ", ".join(jobs[:MOST_JOBS]) + f" and {len(jobs) - MOST_JOBS} more" * (len(jobs) > MOST_JOBS)
        done = f"{self.total - len(self.waiting)} of {self.total} jobs done"
        return f"[{in_words(time.monotonic() - self.started)}] {done}." + f" Now: {now}" * bool(now)

    def _keep_telling(self) -> None:
        pause: float = SHORTEST_PAUSE
        while not self.ended.wait(pause):
            assert self.lock is not None
            with self.lock:  # which `emit` is called under
                _say(self.progress_line())
            pause = min(max(PAUSE_SHARE * (time.monotonic() - self.started), SHORTEST_PAUSE), LONGEST_PAUSE)

    def _show_tables(self, files: Iterable[str]) -> None:
        asked = (Path(file).with_suffix(".md") for file in files if Path(file).parent.name == "tables")
        tables = [file for file in dict.fromkeys(asked) if file.exists()]
        for file in tables:
            if len(tables) <= MOST_TABLES:
                _say("\n".join(["", *table_lines(file.read_text(encoding="utf-8"))]))
            _say(f"In full: {file.absolute()}")

    def end(self, succeeded: bool) -> None:
        if self.silent:
            return
        self.ended.set()
        dag, took = self.workflow.dag, in_words(time.monotonic() - self.started)
        if succeeded:
            gathered = [file for job in dag.targetjobs if not job.output for file in job.input]
            self._show_tables([*map(str, dag.targetfiles), *gathered])
        counts = f" Runs: {self.runs['trained']} trained, {self.runs['from the store']} from the store"
        counts += f", {self.runs['up to date']} up to date." if self.runs["up to date"] else "."
        _say(f"{'Done in' if succeeded else 'Stopped after'} {took}." + counts * bool(self.runs.total()))
        for failure in self.failures.values():
            _say(failure)
