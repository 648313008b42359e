"""The look that all figures share, on a screen and in a paper's column, and how they are saved."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, TypeVar

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.storage import atomic

# Okabe and Ito's colours, which stay apart for colour-blind readers. Blue and orange do so in grey too.
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#c74600"
GREY, PALE = "#666666", "#d8d8d8"
WIDTH, COLUMN_WIDTH = 10, 3.25  # inches
HEADER, FOOTER, PAPER_HEADER = 0.4, 0.3, 0.16
DEMO_STAMP = "GENERATED DEMO DATA: this says nothing about real X-rays"
PAPER_DEMO_STAMP = "Generated demo data, not real X-rays"
MISSING_GLYPH = "Glyph .* missing from"  # a warning that would spell out a report on screen, letter by letter
SCORE_COLOURS = {"d1": "#0c2860", "d2": "#f5c04a", "d3": "#008566", "d4": "#d073a8"}  # four steps of lightness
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
    "figure.figsize": (WIDTH, 1),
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
_PAPER_STYLE: dict[Any, Any] = _STYLE | {
    "figure.figsize": (COLUMN_WIDTH, 1),
    "figure.constrained_layout.w_pad": 0.02,
    "figure.constrained_layout.h_pad": 0.03,
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "legend.borderaxespad": 0,
    "legend.borderpad": 0.2,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.1,
    **{f"{axis}tick.major.{what}": 2 for axis in "xy" for what in ("size", "pad")},
}
T = TypeVar("T")


def score_title(name: str) -> str:
    return f"{name}: {SCORE_MEANINGS[name]}" if name in SCORE_MEANINGS else name


def in_paper() -> bool:
    """Whether the version that is being drawn is the paper's."""
    return matplotlib.rcParams["figure.figsize"][0] == COLUMN_WIDTH


def fitted(screen: T, paper: T) -> T:
    """The one of two values that suits the version being drawn."""
    return paper if in_paper() else screen


class Canvas(Figure):
    """A figure with our title and footer. Make it in a `styled` function, which can draw it again for a paper.

    A paper's caption takes the place of the title and footer, so that version only says whether the data is the demo's.
    """

    for_paper: Callable[[], "Canvas"]

    def __init__(self, title: str, height: float, origin: Origin, note: str = "", laid_out: bool = True) -> None:
        super().__init__(figsize=(fitted(WIDTH, COLUMN_WIDTH), height))
        source = ", ".join(filter(None, [f"Dataset {origin.dataset}", f"preset {origin.preset}", note]))
        self.metadata = {"Title": title, "Subject": source}
        self.header = fitted(HEADER, PAPER_HEADER if origin.demo else 0)  # inches kept free of panels
        if not in_paper():
            self.text(0.012, 1 - 0.12 / height, title, size=12, weight="bold", va="top")
            self.text(0.012, 0.1 / height, source, size=8, color=GREY)
        if origin.demo and in_paper():
            self.text(0.5, 1 - 0.02 / height, PAPER_DEMO_STAMP, weight="bold", color=RED, ha="center", va="top")
        elif origin.demo:
            self.text(0.988, 0.1 / height, DEMO_STAMP, size=8, weight="bold", color=RED, ha="right")
        if laid_out:
            self._lay_out_above(fitted(FOOTER, 0))

    def _lay_out_above(self, inches: float) -> None:
        height = self.get_figheight()
        self.set_layout_engine("constrained", rect=(0.005, inches / height, 0.99, 1 - (inches + self.header) / height))

    def legend_below(self, entries: Sequence[Artist], columns: int, note: str = "") -> None:
        """Put a legend above the footer, and move the panels up to make room for it."""
        for entry in entries:
            entry.set_label(textwrap.fill(str(entry.get_label()), fitted(150, 52) // columns))
        bottom = fitted(0.22, 0) / self.get_figheight()
        legend = self.legend(handles=entries, loc="lower center", bbox_to_anchor=(0.5, bottom), ncols=columns)
        legend.set_title(note, FontProperties(size=fitted(8, 7)))
        self._lay_out_above(legend.get_window_extent().y1 / self.dpi + 0.03)


def styled(draw: Callable[..., Canvas]) -> Callable[..., Canvas]:
    """Make `draw` use the screen's style, and keep its arguments to draw the paper's version when that is saved."""

    @wraps(draw)
    def for_screen(*args: Any, **kwargs: Any) -> Canvas:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
        figure.for_paper = partial(draw, *args, **kwargs)
        return figure

    return for_screen


def png_of(figure: Canvas, narrow: bool = False) -> bytes:
    """The figure as a PNG for a web page. `narrow` gives the paper's version, which fits a phone."""
    content = io.BytesIO()
    with matplotlib.rc_context(_PAPER_STYLE if narrow else _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        (figure.for_paper() if narrow else figure).savefig(content, format="png", dpi=220 if narrow else 150)
    return content.getvalue()


def save_figure(figure: Canvas, paths: Sequence[Path]) -> None:
    """Save reproducibly, in the format of each path's suffix. A name with `.paper.` gets the paper's version."""
    for_paper = cache(lambda: figure.for_paper())
    for path in paths:
        paper = path.stem.endswith(".paper")
        metadata = {"CreationDate": None, **figure.metadata} if path.suffix == ".pdf" else None
        style = _PAPER_STYLE if paper else _STYLE
        with atomic(path) as scratch, matplotlib.rc_context(style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", MISSING_GLYPH)
            version = for_paper() if paper else figure
            version.savefig(scratch, dpi=300 if paper else 150, metadata=metadata)
            version.set_layout_engine("none")  # laying out is slow, and once is enough
