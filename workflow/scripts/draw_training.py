"""Draw Table 4's validation curves, and how its runs moved through their curricula."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.plans import Origin, TrainedRow
from cxr_curriculum.reporting.figures.training import TRACE_COLUMNS, curriculum_schedule, validation_curves
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_json, read_table


class DrawTraining(Task):
    rows: list[TrainedRow]
    durations: list[Path]
    validation: list[Path]
    schedule: list[Path]
    seed: int
    origin: Origin


def main(task: DrawTraining) -> None:
    curves = {row.label: [read_table(path) for path in row.curves] for row in task.rows}
    baseline, *others = curves
    durations = dict.fromkeys(others, tuple(read_json(path)["steps"] for path in task.durations))
    save_figure(validation_curves(curves, durations, dict.fromkeys(others, baseline), task.origin), task.validation)
    traces = {row.label: (row.difficulties, read_table(row.trace, TRACE_COLUMNS)) for row in task.rows if row.chooses}
    save_figure(curriculum_schedule(traces, task.seed, task.origin), task.schedule)
