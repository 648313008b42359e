"""The look that all figures share, and how they are saved."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.storage import atomic

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#c74600"
GREY, PALE = "#666666", "#c8c8c8"
WIDTH = 10  # inches
HEADER, FOOTER, LEGEND_ROW = 0.4, 0.3, 0.22
DEMO_STAMP = "GENERATED DEMO DATA: this says nothing about real X-rays"
MISSING_GLYPH = "Glyph .* missing from"  # a warning that would spell out a report on screen, letter by letter
SCORE_COLOURS = {"d1": BLUE, "d2": ORANGE, "d3": GREEN, "d4": PURPLE}
SCORE_MEANINGS = {
    "d1": "distance from normal images",
    "d2": "entropy of the observations",
    "d3": "abnormal sentences",
    "d4": "the baseline's loss",
}

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a report's `$` is a dollar sign
    "text.usetex": False,
    "font.family": "DejaVu Sans",  # comes with matplotlib, so figures are the same everywhere
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
}
styled = matplotlib.rc_context(_STYLE)


def _lay_out_above(figure: Figure, inches: float) -> None:
    height = figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0.005, inches / height, 0.99, 1 - (inches + HEADER) / height))


def blank_figure(title: str, height: float, origin: Origin, note: str = "", laid_out: bool = True) -> Figure:
    """Titled, and with a footer that names the data. Call it from a `styled` function."""
    figure = Figure(figsize=(WIDTH, height))
    if laid_out:
        _lay_out_above(figure, FOOTER)
    top, bottom = 1 - 0.12 / height, 0.1 / height
    figure.text(0.012, top, title, size=12, weight="bold", va="top")
    source = f"Dataset {origin.dataset}, preset {origin.preset}"
    figure.text(0.012, bottom, f"{source}, {note}" if note else source, size=8, color=GREY)
    if origin.demo:
        figure.text(0.988, bottom, DEMO_STAMP, size=8, weight="bold", color=RED, ha="right")
    return figure


def legend_below(figure: Figure, entries: Sequence[Artist], columns: int) -> None:
    """Between the panels, which make room for it, and the footer."""
    figure.legend(
        handles=entries, loc="lower center", bbox_to_anchor=(0.5, 0.22 / figure.get_figheight()), ncols=columns
    )
    _lay_out_above(figure, FOOTER + 0.05 + LEGEND_ROW * math.ceil(len(entries) / columns))


@styled
def save_figure(figure: Figure, paths: Sequence[Path]) -> None:
    """In the format of each path's suffix. The same figure gives the same bytes."""
    for path in paths:
        with atomic(path) as scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", MISSING_GLYPH)
            figure.savefig(scratch, dpi=150, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)
        figure.set_layout_engine("none")  # laying out is slow, and once is enough
