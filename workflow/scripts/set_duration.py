"""The curriculum length T, in steps."""

import logging
import math
from pathlib import Path

from cxr_curriculum.curriculum.pacing import SHORT_SHARE, duration_from_curve
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_json

log = logging.getLogger(__name__)


class SetDuration(Task):
    duration: Path
    examples: Path
    by_hand: tuple[int | str, int, int] | None
    curves: Path | None = None


def main(task: SetDuration) -> None:
    if task.by_hand:
        given, epochs, batch_size = task.by_hand
        budget = math.ceil(epochs * len(read_table(task.examples, ["id"])) / batch_size)
        steps = given if isinstance(given, int) else max(1, round(budget * float(given.removesuffix("%")) / 100))
    else:
        assert task.curves is not None
        curve = read_table(task.curves)
        steps, budget = (
            duration_from_curve(
                curve["step"].to_list(), curve["bleu4" if "bleu4" in curve.columns else "score"].to_list()
            ),
            curve["step"][-1],
        )
    share = steps / budget
    message = f"T for {task.duration.parent.name} is {steps} steps, {share:.1%} of {budget}."
    if share < SHORT_SHARE:
        log.warning(
            "%s So short a curriculum can hardly have an effect; `curriculum.duration` sets T by hand.", message
        )
    elif share > 1:
        log.warning("%s The run ends before its hardest examples are admitted. Lower `duration`.", message)
    else:
        log.info("%s", message)
    write_json({"steps": steps, "share": share}, task.duration)
