"""How runs went: their validation curves, and how Table 4's moved through their curricula."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from cxr_curriculum.reporting.figures.canvas import (
    BLUE,
    GREY,
    ORANGE,
    SCORE_COLOURS,
    Canvas,
    fitted,
    in_paper,
    score_title,
    styled,
)
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.training.curves import kept_point


def _measure(curves: Sequence[pl.DataFrame]) -> str:
    """A model that is not validated on its reports has only the score that selects its checkpoint."""
    return "bleu4" if "bleu4" in curves[0].columns else "score"


def _draw_seeds(axes: Axes, curves: Sequence[pl.DataFrame], colour: str) -> None:
    column = _measure(curves)
    for curve in curves:
        axes.plot(curve["step"], curve[column], color=colour, linewidth=fitted(1.4, 1.1) if len(curves) == 1 else 0.9)
        selected = kept_point(curve)
        axes.plot(selected["step"], selected[column], "o", color=colour, markersize=fitted(5, 4), mec="white", mew=0.5)


@styled
def validation_curves(
    curves: Mapping[str, Sequence[pl.DataFrame]],
    durations: Mapping[str, Sequence[int]],
    baselines: Mapping[str, str],
    origin: Origin,
) -> Canvas:
    """By row: each seed's curve, each seed's T, and the row that it is drawn over."""
    columns = min(fitted(4, 2), len(curves) + 1)
    rows = math.ceil((len(curves) + 1) / columns)
    height = fitted(2 * rows + 1.1, 0.95 * rows + 0.4)
    all_bleu = {_measure(seeds) for seeds in curves.values()} == {"bleu4"}
    title = f"Validation {'BLEU-4' if all_bleu else 'scores'} during training"
    figure = Canvas(title, height, origin, "one line for each seed")
    *panels, key = figure.subplots(rows, columns, sharex=True, sharey=all_bleu).flat
    for place, (axes, (label, seeds)) in enumerate(zip(panels, curves.items(), strict=False)):
        if label in baselines and _measure(baseline := curves[baselines[label]]) == _measure(seeds):
            _draw_seeds(axes, baseline, "#a0a0a0")
        _draw_seeds(axes, seeds, GREY if label not in baselines and label in baselines.values() else BLUE)
        for duration in set(durations.get(label, ())):
            axes.axvline(duration, color=ORANGE, linestyle="--", linewidth=1)
        axes.set_title(textwrap.fill(label, fitted(32, 26)), size=fitted(9, 7))
        if place % columns == 0 or not all_bleu:
            axes.set_ylabel("BLEU-4" if _measure(seeds) == "bleu4" else "Selection score")
        if place + columns >= len(curves):
            axes.set_xlabel("Step")
        axes.tick_params(labelbottom=True)
    key.set(xlim=(0, None), ylim=(0, None))
    key.xaxis.set(major_locator=MaxNLocator(4, integer=True), major_formatter=EngFormatter(sep=""))
    for axes in (*panels[len(curves) :], key):
        axes.set_axis_off()
    entries = [
        *([Line2D([], [], color="#a0a0a0", label="its baseline")] if baselines else []),
        Line2D([], [], color=BLUE, label="this row"),
        Line2D([], [], color=GREY, marker="o", markersize=fitted(5, 4), linestyle="", label="selected checkpoint"),
    ]
    if every := sorted({steps for seeds in durations.values() for steps in seeds}):
        lengths = str(every[0]) if len(every) == 1 else f"{every[0]} to {every[-1]}"
        entries.append(Line2D([], [], color=ORANGE, linestyle="--", linewidth=1, label=f"T = {lengths} steps"))
    key.legend(handles=entries, loc="center").set_in_layout(False)
    return figure


TRACE_COLUMNS = ("step", "curriculum", "competence")
WINDOWS = 24
FEWEST_TURNS = 5  # in a window; fewer would show only noise


def window_shares(chosen: np.ndarray, names: Sequence[str], windows: int = WINDOWS) -> tuple[np.ndarray, np.ndarray]:
    """The edges of windows of steps, and (names, windows): each curriculum's share of each window."""
    # A whole number of turns, so that the sequential route's even shares look even.
    width = len(names) * max(FEWEST_TURNS, round(len(chosen) / windows / len(names)))
    edges = np.append(np.arange(0, max(1, len(chosen) - width // 2), width), len(chosen))
    counts = np.array([np.add.reduceat((chosen == name).astype(int), edges[:-1]) for name in names])
    return edges, counts / np.diff(edges)


def _draw_competence(axes: Axes, trace: pl.DataFrame, names: Sequence[str]) -> None:
    for place, name in enumerate(names):
        rising = trace.filter(curriculum=name).unique("competence", keep="first", maintain_order=True)
        if rising.height:
            steps, values = [*rising["step"], trace["step"][-1]], [*rising["competence"], rising["competence"][-1]]
            # Each line is thinner than the one beneath it, so that equal lines all stay visible.
            axes.step(steps, values, where="post", color=_colour(name), linewidth=2.6 - 1.6 * place / len(names))
    axes.set(xscale="log", xlim=(1, max(2, trace.height)), ylim=(0, 1.04), xlabel=fitted("Step (log scale)", ""))
    axes.xaxis.set_major_locator(LogLocator(numticks=fitted(5, 4)))
    axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_locator=NullLocator())


def _draw_shares(axes: Axes, trace: pl.DataFrame, names: Sequence[str]) -> None:
    edges, shares = window_shares(trace["curriculum"].to_numpy(), names)
    for name, share, top in zip(names, shares, shares.cumsum(0), strict=True):
        axes.stairs(top, edges, baseline=top - share, fill=True, color=_colour(name), linewidth=0)
    axes.set(xlim=(0, trace.height), ylim=(0, 1), xlabel=fitted("Step", ""))
    axes.xaxis.set(major_locator=MaxNLocator(fitted(3, 2), integer=True), major_formatter=EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_totals(axes: Axes, trace: pl.DataFrame, names: Sequence[str], room: int) -> None:
    counts = [int((trace["curriculum"] == name).sum()) for name in names]
    bars = axes.barh(range(len(names)), counts, color=[_colour(name) for name in names])
    axes.bar_label(bars, [f"{count:,}" for count in counts], padding=3, size=fitted(8, 7))
    axes.set(xlim=(0, fitted(1.45, 2.2) * trace.height), ylim=(room - 0.5, -0.6), xticks=[])
    axes.set_yticks(range(len(names)), names)
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)


def _colour(name: str) -> str:
    return SCORE_COLOURS.get(name, GREY)


@styled
def curriculum_schedule(runs: Mapping[str, tuple[Sequence[str], pl.DataFrame]], seed: int, origin: Origin) -> Canvas:
    """A column for each run, or in a paper a row. A run is given as the names of its curricula and its trace."""
    height = fitted(6.8, 1.15 + 0.95 * len(runs))
    figure = Canvas("Competence, and each curriculum's share of the steps", height, origin, f"seed {seed}")
    if in_paper():
        panels = figure.subplots(len(runs), 3, squeeze=False).T
    else:
        panels = figure.subplots(3, len(runs), squeeze=False, height_ratios=(2, 2, 1.1))
    every_name = list(dict.fromkeys(name for names, _ in runs.values() for name in names))
    for place, (label, (names, trace)) in enumerate(runs.items()):
        competence, shares, totals = panels[:, place]
        competence.set_title(label, size=fitted(9, 7.5))
        _draw_competence(competence, trace, names)
        _draw_shares(shares, trace, names)
        _draw_totals(totals, trace, names, len(every_name))
        competence.tick_params(labelleft=in_paper() or place == 0)
        shares.tick_params(labelleft=not in_paper() and place == 0)
    if in_paper():
        for axes, label in zip(
            panels[:, -1], ("Competence,\nby step (log)", "Share of steps,\nby step", "Steps\nin all"), strict=True
        ):
            axes.set_xlabel(label)
    else:
        for axes, label in zip(panels[:, 0], ("Competence", "Share of steps", "Steps in all"), strict=True):
            axes.set_ylabel(label)
    entries = [Patch(color=_colour(name), label=score_title(name)) for name in every_name]
    figure.legend_below(entries, columns=fitted(4, 1))
    return figure
