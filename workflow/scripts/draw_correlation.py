"""Draw how the four difficulty scores correlate."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.correlation import score_correlation
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawCorrelation(Task):
    order: Path
    figure: list[Path]
    seed: int
    origin: Origin


def main(task: DrawCorrelation) -> None:
    save_figure(score_correlation(read_table(task.order), task.seed, task.origin), task.figure)
