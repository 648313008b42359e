"""Logs runs to Weights & Biases. Offline it cannot be asked what it has, so a file for each run says what was sent."""

import os
from collections.abc import Sequence

from cxr_curriculum.reporting.tracking.runs import FOLDER, TrackedRun
from cxr_curriculum.reporting.tracking.settings import TrackingSettings
from cxr_curriculum.runtime.store.files import read_record
from cxr_curriculum.storage import write_json


def _log(run: TrackedRun, project: str, with_curves: bool) -> None:
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb

    # Left to itself, it adds the command line, the screen's text, the code, and facts about the machine and git.
    nothing_else = wandb.Settings(
        console="off",
        disable_code=True,
        disable_git=True,
        save_code=False,
        host="cxr-curriculum",
        program="cxr-curriculum",
        silent=True,
        x_disable_machine_info=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_save_requirements=False,
    )
    FOLDER.mkdir(parents=True, exist_ok=True)
    with wandb.init(
        project=project,
        id=run.key,
        name=run.name,
        group=run.experiment,
        config=run.settings,
        resume="allow",
        dir=FOLDER,
        settings=nothing_else,
    ) as entry:
        for step, point in run.curves.items() if with_curves else ():
            entry.log(point, step=step)
        entry.summary.update(run.scores)


def send(runs: Sequence[TrackedRun], settings: TrackingSettings) -> int:
    """Gives the number of runs that were new, or had new scores."""
    sent = 0
    for run in runs:
        record = FOLDER / "wandb" / "logged" / settings.project / f"{run.key}.json"
        logged = read_record(record)
        if logged is None or not run.scores.items() <= logged.items():
            _log(run, settings.project, with_curves=logged is None)
            write_json((logged or {}) | run.scores, record)
            sent += 1
    return sent
