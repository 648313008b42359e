"""Choose a grid's best cell: the highest mean, over seeds, of the selected checkpoint's validation score."""

import logging
from pathlib import Path

import numpy as np

from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_json, read_table, write_json
from cxr_curriculum.training.curves import kept_point

log = logging.getLogger(__name__)


class PickCell(Task):
    curves: list[Path]  # of every seed of the first cell, then of the second, and so on
    settings: list[str]  # of each cell, in words
    choice: Path


def _validation_score(curves: Path) -> float:
    """A model that is only finished after its checkpoint was selected has scored its reports again."""
    own = read_json(curves.with_name("model.json")).get("validation", {})
    return own["bleu4"] if "bleu4" in own else kept_point(read_table(curves))["score"]


def main(task: PickCell) -> None:
    best = np.array(list(map(_validation_score, task.curves)))
    scores = best.reshape(len(task.settings), -1).mean(1)
    cell, validation = int(scores.argmax()), list(zip(task.settings, scores.tolist(), strict=True))
    log.info("On validation: %s", validation)
    if (scores == scores[cell]).sum() > 1:
        log.warning("Several cells of %s tie on validation. The first is taken.", task.choice.parent.name)
    write_json({"cell": cell, "description": task.settings[cell], "validation": validation}, task.choice)
