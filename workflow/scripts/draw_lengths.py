"""Draw two systems' scores by the length of the reference, and the lengths of their reports."""

from pathlib import Path

from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.lengths import report_lengths, scores_by_length
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawLengths(Task):
    scores: Path
    by_length: list[Path]
    lengths: list[Path]
    scoring: ScoringSettings
    labeller: str
    origin: Origin


def main(task: DrawLengths) -> None:
    table = read_table(task.scores)
    save_figure(scores_by_length(table, task.scoring, task.labeller, task.origin), task.by_length)
    save_figure(report_lengths(table, task.origin), task.lengths)
