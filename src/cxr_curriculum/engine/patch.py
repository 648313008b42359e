"""The changes that are made to Snakemake itself. tests/engine/test_patch.py fails when what they wrap changes.

Snakemake takes a target for current when a file further up is missing. But it deletes the outputs of a job that fails,
so the next run would find nothing to do. It also trusts a damaged file, and one of which it has no record. No public
hook can mark a job as due, so the step that marks jobs is wrapped.
"""

import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from snakemake.dag import DAG
from snakemake.scheduling.job_scheduler import JobScheduler

from cxr_curriculum.engine.dag import planned_jobs
from cxr_curriculum.engine.staleness import gives_the_same, is_as_written
from cxr_curriculum.engine.survey import SURVEY

_mark_jobs = DAG.update_needrun


def never_stale(workflow: Any, python: list[str]) -> None:
    """Make every job due that a target rests on and whose result cannot be vouched for."""

    async def update_needrun(dag: Any, create_inventory: bool = False) -> None:
        if not workflow.is_main_process:
            await _mark_jobs(dag, create_inventory)
            return
        ours = {job: planned for job, planned in planned_jobs(dag).items() if not dag.finished(job)}
        for job, planned in ours.items():
            if missing := [file for file in job.output if not Path(file).exists()]:
                dag.reason(job).missing_output.update(missing)
            elif not (workflow.persistence.has_metadata(job) and is_as_written(planned)):
                dag.reason(job).forced = True
        await _mark_jobs(dag, create_inventory)
        if stale := [job for job in ours if not dag.needrun(job) and not gives_the_same(ours[job], python)]:
            for job in stale:
                dag.reason(job).forced = True
            await _mark_jobs(dag)
        if survey := os.environ.get(SURVEY):
            jobs = [planned | {"threads": job.threads} for job, planned in planned_jobs(dag).items()]
            Path(survey).write_text(json.dumps(jobs), encoding="utf-8")

    DAG.update_needrun = update_needrun


def with_one_timer() -> None:
    """Each round of scheduling sets a timer for another, so every finished job would add a round a second for good."""
    pending = threading.Lock()

    def schedule_reevaluation(scheduler: Any, delay: float) -> None:
        def wake() -> None:
            pending.release()
            scheduler._open_jobs.release()

        if pending.acquire(blocking=False):
            timer = threading.Timer(delay, wake)
            timer.daemon = True
            timer.start()

    JobScheduler._schedule_reevalutation = schedule_reevaluation


def when_up_to_date(workflow: Any, then: Callable[[], None]) -> None:
    """As `onsuccess`, but also when there was nothing to be done."""
    execute = workflow.execute

    def execute_and_then(*values: Any, **named: Any) -> None:
        execute(*values, **named)  # it raises if a job fails
        if not (workflow.dryrun or workflow.execution_settings.no_hooks):
            then()

    workflow.execute = execute_and_then
