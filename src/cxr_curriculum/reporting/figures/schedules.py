"""How any table's runs moved through their training examples, with a line for each seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from cxr_curriculum.reporting.figures.canvas import BLUE, ORANGE, RED, SCORE_COLOURS, Canvas, fitted, styled
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.training import window_shares

POINTS = 400  # of a line, at most
PACES = {"competence": "Competence", "mean_bin": "Mean length bin", "mean_weight": "Mean weight"}  # a trace's columns
_FURTHER_COLOURS = (ORANGE, RED, "#56b4e9", "#000000", "#8c6d31", "#b9a7e8")


@dataclass(frozen=True)
class Schedule:
    """One run's trace, cut down to what is drawn."""

    steps: pl.DataFrame  # `step`, `seen`, and those of PACES and `curriculum` that it has
    chosen: np.ndarray  # each step's curriculum
    names: list[str]  # of its curricula, with those that were never chosen

    @classmethod
    def of(cls, trace: pl.DataFrame) -> "Schedule":
        firsts = trace.select("step", "rows").explode("rows").group_by("rows").agg(pl.min("step"))["step"].sort()
        steps = trace.select("step", pl.col(f"^({'|'.join(PACES)}|curriculum)$"))
        steps = steps.with_columns(seen=firsts.search_sorted(trace["step"], side="right"))
        chosen = trace.get_column("curriculum", default=pl.Series(dtype=pl.String))
        measured = [column.removeprefix("perplexity_") for column in trace.columns if column.startswith("perplexity_")]
        # Denser at first, where a competence changes fastest.
        kept = np.unique((np.linspace(0, 1, POINTS) ** 2 * len(steps)).astype(int).clip(max=len(steps) - 1))
        return cls(steps[kept] if len(steps) > POINTS else steps, chosen.to_numpy(), sorted({*chosen, *measured}))


def _draw_pace(axes: Axes, runs: Sequence[Schedule], colours: Mapping[str, str]) -> None:
    """The first of PACES that changes."""
    first = runs[0].steps
    if column := next((each for each in PACES if each in first.columns and first[each].n_unique() > 1), None):
        for run in runs:
            parts = {name: run.steps.filter(curriculum=name) for name in run.names if len(run.names) > 1}
            for name, part in (parts or {"": run.steps}).items():
                axes.plot(part["step"], part[column], color=colours.get(name, BLUE), linewidth=0.9)
        axes.set(ylabel=PACES[column], ylim=(0, None))
    axes.set_visible(bool(column))


def _draw_turns(axes: Axes, runs: Sequence[Schedule], colours: Mapping[str, str]) -> None:
    """The mean over seeds, as far as all of them ran."""
    names, steps = sorted({name for run in runs for name in run.names}), min(len(run.chosen) for run in runs)
    if len(names) > 1:
        edges, by_seed = zip(*(window_shares(run.chosen[:steps], names) for run in runs), strict=True)
        shares = np.mean(by_seed, axis=0)
        for name, share, top in zip(names, shares, shares.cumsum(0), strict=True):
            axes.stairs(top, edges[0], baseline=top - share, fill=True, color=colours[name], linewidth=0)
        axes.set(ylabel="Share of steps", ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_visible(len(names) > 1)


@styled
def schedules(rows: Mapping[str, Sequence[Schedule]], origin: Origin) -> Canvas:
    """For each row: how many different examples it has seen, its pace, and how its curricula took turns."""
    names = sorted({name for runs in rows.values() for run in runs if len(run.names) > 1 for name in run.names})
    further = cycle(_FURTHER_COLOURS)
    colours = {name: SCORE_COLOURS.get(name) or next(further) for name in names}
    height = fitted(1.5 * len(rows) + 1.2, 1.15 * len(rows) + 0.6)
    figure = Canvas("What each run learnt from, step by step", height, origin, "a line for each seed; shares are means")
    panels = figure.subplots(len(rows), 3 if names else 2, squeeze=False)
    for (seen, pace, *turns), (label, runs) in zip(panels, rows.items(), strict=True):
        for run in runs:
            seen.plot(run.steps["step"], run.steps["seen"], color=BLUE, linewidth=0.9)
        seen.set(ylabel="Examples seen", ylim=(0, None))
        seen.set_title(label, size=fitted(9, 7))
        _draw_pace(pace, runs, colours)
        for axes in turns:
            _draw_turns(axes, runs, colours)
    for axes in panels.flat:
        axes.set(xlim=(0, None), xlabel="Step")
        axes.xaxis.set(major_locator=MaxNLocator(fitted(5, 2), integer=True), major_formatter=EngFormatter(sep=""))
    if names:
        figure.legend_below([Patch(color=colour, label=name) for name, colour in colours.items()], fitted(6, 3))
    return figure
