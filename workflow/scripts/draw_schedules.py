"""Draw how any table's runs moved through their training examples."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.plans import Origin, RowRuns
from cxr_curriculum.reporting.figures.schedules import Schedule, schedules
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawSchedules(Task):
    rows: list[RowRuns]
    figure: list[Path]
    origin: Origin


def main(task: DrawSchedules) -> None:
    rows = {row.label: [Schedule.of(read_table(path)) for path in row.files("trace.parquet")] for row in task.rows}
    save_figure(schedules(rows, task.origin), task.figure)
