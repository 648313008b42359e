"""Draw a table's scores over the values of its grids."""

from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.curves import grid_curves
from cxr_curriculum.reporting.figures.plans import Curve, Origin
from cxr_curriculum.reporting.pages.report.answers import HEADLINE_METRICS
from cxr_curriculum.reporting.tables.columns import MEASURED, metric_columns
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_csv


class DrawCurves(Task):
    table: Path
    title: str
    curves: list[Curve]
    metrics: tuple[str, ...]  # the table's own choice, if it makes one
    origin: Origin
    figure: list[Path]


def main(task: DrawCurves) -> None:
    rows = read_csv(task.table).filter(source=MEASURED)
    rows = rows.filter(pl.col("group").is_null()) if "group" in rows else rows
    metrics = task.metrics or [name for name in HEADLINE_METRICS if name in rows] or metric_columns(rows.columns)
    save_figure(grid_curves(task.title, task.curves, rows, metrics, task.origin), task.figure)
