"""engine/patch.py rests on the inside of one of Snakemake's functions."""

import hashlib
import inspect
import threading
import tomllib
from types import SimpleNamespace

import snakemake.api  # which settles the order of Snakemake's own imports
from packaging.requirements import Requirement
from packaging.version import Version

from cxr_curriculum.engine import patch
from cxr_curriculum.installation import PROJECT


def test_the_function_that_is_wrapped_is_the_one_that_was_read():
    """If this fails, read DAG.update_needrun again, run the tests of tests/workflow, and then update the digest."""
    assert hashlib.sha256(inspect.getsource(patch._mark_jobs).encode()).hexdigest()[:16] == "2cc7fc0714165cf3"


def test_many_rounds_of_scheduling_wake_the_scheduler_once(monkeypatch):
    kind, timers = patch.JobScheduler, []
    assert "self._schedule_reevalutation(" in inspect.getsource(kind.schedule)
    monkeypatch.setattr(kind, "_schedule_reevalutation", kind._schedule_reevalutation)
    monkeypatch.setattr(threading, "Timer", lambda _, wake: SimpleNamespace(start=lambda: timers.append(wake)))
    patch.with_one_timer()
    scheduler = SimpleNamespace(_open_jobs=threading.Semaphore(0))
    for _ in range(2):
        for _ in range(5):
            kind._schedule_reevalutation(scheduler, 1)
        timers.pop()()
        assert not timers and scheduler._open_jobs.acquire(blocking=False)


def test_only_the_tested_line_of_snakemake_can_be_installed():
    required = map(Requirement, tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"])
    allowed = next(each.specifier for each in required if each.name == "snakemake")
    major, minor, *_ = Version(snakemake.__version__).release
    assert snakemake.__version__ in allowed and f"{major}.{minor + 1}" not in allowed


def test_snakemake_still_runs_a_workflow_through_the_method_that_is_wrapped():
    assert "workflow.execute(" in inspect.getsource(snakemake.api.DAGApi.execute_workflow)
