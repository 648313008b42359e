"""The curriculum length T, in steps."""

import logging
from pathlib import Path

from cxr_curriculum.curriculum.duration import SHORT_SHARE, duration_from_curve
from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_json

log = logging.getLogger(__name__)


def main(duration: Path, by_hand: int | None, curves: Path | None = None) -> None:
    if curves is None:
        write_json({"steps": by_hand, "share": None}, duration)
        return
    curve = read_table(curves)
    steps = duration_from_curve(curve["step"].to_list(), curve["bleu4"].to_list())
    share = steps / curve["step"][-1]
    message = f"T is {steps} steps, {share:.1%} of the {curve['step'][-1]} that {curves.parent} took."
    if share < SHORT_SHARE:
        log.warning("%s So short a curriculum can hardly have an effect; `cmcl.duration` sets T by hand.", message)
    else:
        log.info("%s", message)
    write_json({"steps": steps, "share": share}, duration)


if __name__ == "__main__":
    run_script(main)
