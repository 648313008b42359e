"""Logs the runs behind a workflow's targets to the trackers, once the targets are up to date. No job knows of it."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.dag import PlannedJob, first_output, planned_jobs
from cxr_curriculum.engine.patch import when_up_to_date
from cxr_curriculum.engine.staleness import warn
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.storage import read_table

if TYPE_CHECKING:
    from cxr_curriculum.reporting.tracking.runs import TrackedRun


def tracked_runs(config: Config, planned: Iterable[PlannedJob]) -> list["TrackedRun"]:
    """The runs of these jobs, with the test scores that these jobs give them. Other files may be out of date."""
    from cxr_curriculum.reporting.tracking.runs import read_run  # which imports polars

    jobs, runs = list(planned), {}
    for job in (job for job in jobs if job["rule"] == "train"):
        dataset, name, seed = (job["wildcards"][key] for key in ("dataset", "system", "seed"))
        runs[dataset, name, int(seed)] = read_run(first_output(job).parent, dataset, config.preset)
    for job in (job for job in jobs if job["rule"] == "score"):
        dataset = job["wildcards"]["dataset"]
        for (system, number), scores in read_table(Path(job["outputs"][0])).group_by("system", "seed"):
            name, _, home = system.partition(".from-")
            run = runs.get((home or dataset, name, number))
            if run and scores["protocol"][0].startswith(plan_of(config, dataset).systems[system].protocol):
                run.add_scores(dataset, scores, config.scoring.uncertain)
    return list(runs.values())


def log_runs(config: Config, runs: Sequence["TrackedRun"]) -> None:
    for tracker in dict.fromkeys(config.tracking.to if runs else ()):
        try:
            sent = import_module(f"cxr_curriculum.reporting.tracking.to_{tracker}").send(runs, config.tracking)
        except Exception as error:  # each library has its own, and a server that is down must not fail the results
            warn(f"Logging to {tracker} failed: {error} The results are whole, and the same command tries again.")
        else:
            if sent:
                print(f"Logged to {tracker}: {sent} of {len(runs)} runs.")


@stop_on_mistake()
def track(workflow: Any, config: Config) -> None:
    if not (config.tracking.to and workflow.is_main_process):
        return
    for tracker in (tracker for tracker in config.tracking.to if not find_spec(tracker)):
        raise UserError(f"`tracking.to` names {tracker}, which is not installed. Install cxr-curriculum[{tracker}].")
    when_up_to_date(workflow, lambda: log_runs(config, tracked_runs(config, planned_jobs(workflow.dag).values())))
