"""How the length curriculum shifts each epoch's labels, and how far inverse-probability weights undo that."""

import textwrap
from typing import Any

import numpy as np
import polars as pl
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from cxr_curriculum.data.observations import ABNORMAL, NO_FINDING, OBSERVATIONS, POSITIVE
from cxr_curriculum.reporting.figures.canvas import BLUE, GREY, ORANGE, Canvas, fitted, styled
from cxr_curriculum.reporting.figures.plans import Origin

SHOWN_ABNORMALITIES = 4  # the commonest
_STYLES: dict[str, dict[str, Any]] = {
    "As drawn": {"color": ORANGE, "linewidth": 2},
    "With inverse-probability weights": {"color": BLUE},
    "The whole training set": {"color": GREY, "linestyle": "--"},
}


def epoch_shares(index: pl.DataFrame, positive: np.ndarray, weighted: bool) -> np.ndarray:
    """The share of each epoch's examples that have each observation. `positive` has a row for each example."""
    epochs = index.partition_by("epoch")
    return np.array([np.average(positive[each["row"]], 0, each["weight"] if weighted else None) for each in epochs])


@styled
def label_mix(index: pl.DataFrame, labels: pl.DataFrame, note: str, origin: Origin) -> Canvas:
    """`index` is a length curriculum's, and `labels` has a row for each training example."""
    positive = labels.select(OBSERVATIONS).to_numpy() == POSITIVE
    overall, epochs = positive.mean(0), index["epoch"].unique(maintain_order=True).to_numpy() + 1
    drawn, weighted = (epoch_shares(index, positive, weighted) for weighted in (False, True))
    commonest = np.argsort(-overall[: len(ABNORMAL)], kind="stable")[:SHOWN_ABNORMALITIES]

    figure = Canvas("Label mix by epoch under the length curriculum", fitted(5.6, 4.6), origin, note)
    rows, columns = fitted((2, 3), (3, 2))
    *panels, summary = figure.subplots(rows, columns, sharex=True).flat
    for axes, place in zip(panels, [OBSERVATIONS.index(NO_FINDING), *commonest], strict=True):
        lines = drawn[:, place], weighted[:, place], np.full(len(epochs), overall[place])
        for line, style in zip(lines, _STYLES.values(), strict=True):
            axes.plot(epochs, line, **style)
        axes.set(title=textwrap.fill(OBSERVATIONS[place], fitted(40, 20)), ylabel="Share of examples")
    for shares, style in zip((drawn, weighted), _STYLES.values(), strict=False):
        summary.plot(epochs, np.abs(shares - overall).mean(1), **style)
    summary.set(title="All 14 observations", ylabel="Mean absolute gap")
    for axes in (*panels, summary):
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (*panels, summary)[-columns:]:
        axes.set_xlabel(fitted("Epoch of the curriculum", "Epoch"))
    figure.legend_below([Line2D([], [], label=label, **style) for label, style in _STYLES.items()], fitted(3, 1))
    return figure
