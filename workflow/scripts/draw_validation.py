"""Draw the validation curves of any table's rows."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.plans import Origin, RowRuns
from cxr_curriculum.reporting.figures.training import validation_curves
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_json, read_table


class DrawValidation(Task):
    rows: list[RowRuns]
    figure: list[Path]
    origin: Origin


def _durations(row: RowRuns) -> list[int]:
    experiments = (read_json(path)["experiment"] for path in row.files("provenance.json"))
    return [steps for each in experiments if (steps := each.get("curriculum", {}).get("duration"))]


def main(task: DrawValidation) -> None:
    curves = {row.label: list(map(read_table, row.files("curves.parquet"))) for row in task.rows}
    durations = {row.label: _durations(row) for row in task.rows}
    baselines = {row.label: row.baseline for row in task.rows if row.baseline}
    save_figure(validation_curves(curves, durations, baselines, task.origin), task.figure)
