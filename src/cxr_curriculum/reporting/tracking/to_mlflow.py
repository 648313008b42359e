"""Logs runs to MLflow, which itself knows what it has already."""

import logging
import os
import time
from collections.abc import Sequence

from cxr_curriculum.reporting.tracking.runs import FOLDER, TrackedRun
from cxr_curriculum.reporting.tracking.settings import TrackingSettings

KEY = "cxr_run"  # the tag


def send(runs: Sequence[TrackedRun], settings: TrackingSettings) -> int:
    """Gives the number of runs that were new, or had new scores."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    logging.getLogger("mlflow").setLevel(logging.WARNING)
    # The client alone, since `mlflow.start_run` would add the user's name, the program's path and the git remote.
    folder = (FOLDER / "mlflow").absolute()
    client = MlflowClient(settings.mlflow_uri or f"sqlite:///{folder}/mlflow.db")
    if found := client.get_experiment_by_name(settings.project):
        experiment = found.experiment_id
    else:
        experiment = client.create_experiment(settings.project, None if settings.mlflow_uri else folder.as_uri())
    sent, now = 0, int(1000 * time.time())
    for run in runs:
        known = client.search_runs([experiment], f"tags.{KEY} = '{run.key}'")
        entry = known[0] if known else client.create_run(experiment, tags={KEY: run.key}, run_name=run.name)
        is_whole = entry.info.status == "FINISHED"  # else it is new, or its logging was cut short
        scores = [(name, value, 0) for name, value in run.scores.items() if entry.data.metrics.get(name) != value]
        points = [(name, value, step) for step, point in run.curves.items() for name, value in point.items()]
        if scores or not is_whole:
            metrics = [Metric(name, value, now, step) for name, value, step in scores + ([] if is_whole else points)]
            params = [] if is_whole else [Param(*pair) for pair in run.settings.items()]
            client.log_batch(entry.info.run_id, metrics, params)
            client.set_terminated(entry.info.run_id)
            sent += 1
    return sent
