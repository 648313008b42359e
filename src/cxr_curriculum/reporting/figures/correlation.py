"""How the difficulty scores agree with each other over the training set."""

import itertools

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from cxr_curriculum.reporting.figures.canvas import (
    BLUE,
    GREY,
    SCORE_COLOURS,
    SCORE_MEANINGS,
    Canvas,
    fitted,
    in_paper,
    styled,
)
from cxr_curriculum.reporting.figures.plans import Origin

MOST_POINTS = 3000


def _meaning(name: str) -> str:
    return f"{name}: {SCORE_MEANINGS[name]}"


def _is_count(values: np.ndarray) -> bool:
    return bool((values == values.round()).all())


def _draw_histogram(axes: Axes, name: str, values: np.ndarray) -> None:
    bins = np.arange(values.min() - 0.5, values.max() + 1).tolist() if _is_count(values) else 30
    axes.hist(values, bins, color=SCORE_COLOURS[name])
    axes.set_title(fitted(_meaning(name), name), size=fitted(9, 7))
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def _write_correlation(axes: Axes, scores: pl.DataFrame, first: str, second: str) -> None:
    rho = scores.select(pl.corr(first, second, method="spearman")).item()
    defined = rho is not None and np.isfinite(rho)
    axes.set(xticks=[], yticks=[], facecolor=colormaps["RdBu"](0.5 + 0.3 * rho if defined else 0.5))
    axes.spines[:].set_visible(False)
    value = f"ρ = {rho:z.2f}" if defined else fitted("a score is constant", "constant")
    axes.text(0.5, 0.5, value, size=fitted(15 if defined else 9, 7), ha="center")
    axes.text(
        0.5, fitted(0.33, 0.25), fitted(f"{first} and {second}", f"{first}, {second}"), ha="center", color="#333333"
    )


@styled
def score_correlation(index: pl.DataFrame, seed: int, origin: Origin) -> Canvas:
    """Plot an index file's scores: scatter plots below the diagonal, histograms on it, Spearman's ρ above it."""
    scores = index.pivot("curriculum", index="id", values="score").sort("id").drop("id")
    names, rng = scores.columns, np.random.default_rng(0)
    shown = rng.permutation(scores.height)[:MOST_POINTS]
    points = {}
    for name in names:
        values = scores[name].to_numpy()
        points[name] = values[shown] + (rng.uniform(-0.25, 0.25, len(shown)) if _is_count(values) else 0)

    title = f"How the difficulty scores correlate (Spearman) over {scores.height:,} training examples"
    sample = f", {MOST_POINTS:,} points drawn" if scores.height > MOST_POINTS else ""
    figure = Canvas(title, fitted(7.6, 4.2), origin, f"seed {seed}{sample}, counts jittered")
    panels = figure.subplots(len(names), len(names), squeeze=False)
    for (row, vertical), (column, horizontal) in itertools.product(enumerate(names), repeat=2):
        axes = panels[row, column]
        if row < column:
            _write_correlation(axes, scores, vertical, horizontal)
            continue
        if row == column:
            _draw_histogram(axes, vertical, scores[vertical].to_numpy())
        else:
            alpha = float(np.clip(300 / len(shown), 0.15, 0.6))
            axes.scatter(
                points[horizontal], points[vertical], fitted(7, 2), BLUE, alpha=alpha, linewidths=0, rasterized=True
            )
            axes.sharex(panels[column, column])
            axes.yaxis.set_major_locator(MaxNLocator(fitted(4, 2), integer=_is_count(scores[vertical].to_numpy())))
            axes.set_ylabel(vertical if column == 0 else "", color=GREY)
        axes.xaxis.set_major_locator(MaxNLocator(fitted(4, 2), integer=_is_count(scores[horizontal].to_numpy())))
        axes.set_xlabel(horizontal if row == len(names) - 1 else "", color=GREY)
    if in_paper():
        for axes in panels.flat:
            axes.label_outer()
            axes.tick_params("x", labelrotation=90)
        figure.legend_below([Patch(color=SCORE_COLOURS[name], label=_meaning(name)) for name in names], columns=1)
    return figure
