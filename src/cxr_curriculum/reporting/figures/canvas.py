"""The look that all figures share, and how they are saved."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.storage import atomic

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PURPLE, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#c74600"
GREY, PALE = "#666666", "#c8c8c8"
WIDTH = 10  # inches
FOOTER = 0.3
DEMO_STAMP = "GENERATED DEMO DATA: this says nothing about real X-rays"
SCORE_COLOURS = {"d1": BLUE, "d2": ORANGE, "d3": GREEN, "d4": PURPLE}
SCORE_MEANINGS = {
    "d1": "distance from normal images",
    "d2": "entropy of the 14 observations",
    "d3": "abnormal sentences",
    "d4": "the baseline's loss on the report",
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


def blank_figure(title: str, height: float, origin: Origin, note: str = "", laid_out: bool = True) -> Figure:
    """Titled, and with a footer that names the data. Call it from a `styled` function."""
    figure = Figure(figsize=(WIDTH, height))
    if laid_out:
        figure.set_layout_engine("constrained", rect=(0.005, FOOTER / height, 0.99, 1 - (FOOTER + 0.4) / height))
    top, bottom = 1 - 0.12 / height, 0.1 / height
    figure.text(0.012, top, title, size=12, weight="bold", va="top")
    source = f"Dataset {origin.dataset}, preset {origin.preset}"
    figure.text(0.012, bottom, f"{source}, {note}" if note else source, size=8, color=GREY)
    if origin.demo:
        figure.text(0.988, bottom, DEMO_STAMP, size=8, weight="bold", color=RED, ha="right")
    return figure


@styled
def save_figure(figure: Figure, paths: Sequence[Path]) -> None:
    """In the format of each path's suffix. The same figure gives the same bytes."""
    for path in paths:
        with atomic(path) as scratch, warnings.catch_warnings():
            # This warning would spell out a report on screen, letter by letter.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(scratch, dpi=150, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)
        figure.set_layout_engine("none")  # laying out is slow, and once is enough
