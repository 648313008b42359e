"""A table's scores over the values of a grid, such as a learning curve over `data.fraction`."""

import textwrap
from collections.abc import Sequence
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import stdtrit

from cxr_curriculum.reporting.figures.canvas import BLUE, GREY, ORANGE, RED, Canvas, fitted, in_paper, styled
from cxr_curriculum.reporting.figures.plans import Curve, Origin
from cxr_curriculum.reporting.tables.columns import METRICS

PANELS_ACROSS = 3
LOGARITHMIC_FROM = 10  # the largest value over the smallest
_COLOURS = (BLUE, ORANGE, "#008566", RED, "#d073a8", "black")
_MARKERS = "os^Dv"  # their number and the colours' have no common factor, so that 30 curves differ
_DASHES = ("--", ":", "-.")


def seed_intervals(rows: pl.DataFrame, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean, and half the width of Student's 95% interval over its seeds, which is NaN for one seed."""
    columns = (
        rows.get_column(name, default=pl.Series([None] * len(rows))) for name in (metric, f"{metric}_sd", "seeds")
    )
    mean, spread, seeds = (column.cast(pl.Float64).to_numpy() for column in columns)
    return mean, stdtrit(seeds - 1, 0.975) * spread / np.sqrt(seeds)


def _panel(axes: Axes, metric: str, curves: Sequence[tuple[Curve, str, str]], rows: pl.DataFrame) -> list[Line2D]:
    """Gives the entries of the legend. The controls among the `rows` are level lines."""
    entries = []
    for curve, colour, marker in curves:
        own = rows.filter(pl.col("setting").is_in(list(curve.points)))
        own = own.with_columns(x=pl.col("setting").replace_strict(curve.points)).sort("x")
        mean, half = seed_intervals(own, metric)
        axes.errorbar(own["x"], mean, half, fmt="none", color=colour, capsize=fitted(3, 2), linewidth=fitted(1, 0.7))
        entries += axes.plot(own["x"], mean, color=colour, marker=marker, markersize=fitted(5, 3), label=curve.label)
    controls = rows.filter(pl.col("system").str.starts_with("control-")).drop_nulls(metric)
    for (name, value), dashes in zip(controls.select("setting", metric).iter_rows(), cycle(_DASHES)):
        entries.append(axes.axhline(float(value), color=GREY, linestyle=dashes, linewidth=1, label=name))
    values = sorted({value for curve, _, _ in curves for value in curve.points.values()})
    if values[0] > 0 and values[-1] >= LOGARITHMIC_FROM * values[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.set_xlabel(curves[0][0].key)
    return entries


@styled
def grid_curves(
    title: str, curves: Sequence[Curve], table: pl.DataFrame, metrics: Sequence[str], origin: Origin
) -> Canvas:
    """`table` has the measured rows of whole test sets. A panel shows one metric over one key, on one dataset."""
    looks = list(zip(curves, cycle(_COLOURS), cycle(_MARKERS)))
    keys, datasets = dict.fromkeys(curve.key for curve in curves), table.partition_by("dataset")
    panels = [(key, rows, metric) for key in keys for rows in datasets for metric in metrics]
    across = 1 if in_paper() else min(len(metrics), PANELS_ACROSS)
    down = -(-len(panels) // across)
    seeds = int(table["seeds"].cast(pl.Int64).to_numpy().max())
    note = f"test split; means of {seeds} seeds with 95% intervals over seeds" if seeds > 1 else "test split; 1 seed"
    height = down * fitted(2.7, 1.45) + fitted(1, 0.4) + len(curves) * fitted(0.08, 0.12)
    figure = Canvas(textwrap.shorten(title, 95, placeholder="…"), height, origin, note)
    entries: dict[str, Line2D] = {}
    for place, (key, rows, metric) in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, place)
        drawn = _panel(axes, metric, [look for look in looks if look[0].key == key], rows)
        entries |= {str(line.get_label()): line for line in drawn}
        axes.set_title(METRICS.get(metric, metric) + (f" on {rows['dataset'][0]}" if len(datasets) > 1 else ""))
    figure.legend_below(list(entries.values()), min(len(entries), fitted(4, 2)))
    return figure
