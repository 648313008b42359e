"""The figure of examples as a PDF, which needs no TeX, and its X-rays alone for the LaTeX version."""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from cxr_curriculum.reporting.figures.canvas import GREY, MISSING_GLYPH, PAPER_DEMO_STAMP, RED
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.pages.errors.figure import MARKS, Example, Report, legend
from cxr_curriculum.storage import atomic

# In points, for the whole width of a two-column page.
WIDTH, IMAGE, GAP, SIZE, LINE = 490, 100, 8, 7, 9
_FONT = "DejaVu Sans"  # comes with matplotlib, so the figure is the same everywhere
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "text.hinting": "no_hinting",
}
_UNDATED = {"CreationDate": None}


class Style(NamedTuple):
    colour: str = "black"
    weight: str = "normal"
    slant: str = "normal"

    @property
    def font(self) -> FontProperties:
        return FontProperties(family=[_FONT], size=SIZE, weight=self.weight, style=self.slant)  # type: ignore[arg-type]


Span = tuple[str, Style]


@cache
def _letter_width(letter: str, style: Style) -> float:
    """Measured between two bars, since a letter's own outline is narrower than the room that it takes."""
    with_it, without = (
        text_to_path.get_text_width_height_descent(text, style.font, ismath=False)[0] for text in (f"|{letter}|", "||")
    )
    return with_it - without


def _width(text: str, style: Style) -> float:
    return sum(_letter_width(letter, style) for letter in text)


def _lines(spans: Sequence[Span], width: float) -> list[list[Span]]:
    """Wraps at spaces, and inside a word that is longer than a line."""
    lines: list[list[Span]] = [[]]
    used = 0.0
    for text, style in spans:
        for word in text.split():
            for part in [f"{word} "] if _width(word, style) <= width else f"{word} ":
                if used + _width(part.rstrip(), style) > width:
                    lines, used = [*lines, []], 0
                lines[-1].append((part, style))
                used += _width(part, style)
    return [
        [("".join(text for text, _ in run), style) for style, run in groupby(line, lambda span: span[1])]
        for line in lines
    ]


def _marked(text: str, kind: str) -> Span:
    return (f"{text} [{MARKS[kind][1]}]", Style(f"#{MARKS[kind][0]}", "bold")) if kind else (text, Style())


def _spans(report: Report) -> Iterator[Span]:
    yield f"{report.author}:", Style(weight="bold")
    yield from (_marked(*piece) for piece in report.pieces)
    yield from ((f"{words}.", Style(f"#{MARKS[kind][0]}", slant="italic")) for words, kind in report.errors)


def _draw(examples: Sequence[Example], origin: Origin) -> Figure:
    figure = Figure()
    from_top = Affine2D().scale(1 / 72, -1 / 72)  # takes points; it is moved up once the height is known
    points, images = from_top + figure.dpi_scale_trans, []

    def write(spans: Sequence[Span], left: float, top: float) -> float:
        for line in _lines(spans, WIDTH - left - 2):
            x, top = left, top + LINE
            for text, style in line:
                figure.text(x, top - 2, text, color=style.colour, fontproperties=style.font, transform=points)
                x += _width(text, style)
        return top + LINE / 3

    top = write([(PAPER_DEMO_STAMP, Style(RED, "bold"))], 0, 0) if origin.demo else 0
    for example in examples:
        bottom = write([(f"Study {example.id}", Style(GREY, "bold"))], IMAGE + GAP, top)
        for report in example.reports:
            bottom = write(list(_spans(report)), IMAGE + GAP, bottom)
        images.append((top, example.pixels))
        top = max(bottom, top + IMAGE * min(1.3, example.pixels.shape[0] / example.pixels.shape[1])) + GAP
        figure.add_artist(Line2D([0, WIDTH], [top - GAP / 2] * 2, color=GREY, lw=0.4, transform=points))
    height = write([_marked(*entry) for entry in legend(examples)], 0, top - GAP / 4)
    figure.set_size_inches(WIDTH / 72, height / 72)
    from_top.translate(0, height / 72)
    for top, pixels in images:
        axes = figure.add_axes((0, 1 - (top + 1.3 * IMAGE) / height, IMAGE / WIDTH, 1.3 * IMAGE / height), anchor="NW")
        axes.imshow(pixels, cmap="gray", vmin=0, vmax=255, interpolation="none")
        axes.set_axis_off()
    return figure


def save_examples(examples: Sequence[Example], origin: Origin, path: Path) -> None:
    with atomic(path) as scratch, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        _draw(examples, origin).savefig(scratch, format="pdf", metadata=_UNDATED)


def save_xrays(examples: Sequence[Example], path: Path) -> None:
    """A page for each example, with its stored pixels as they are."""
    with atomic(path) as scratch, PdfPages(scratch, metadata=_UNDATED) as pages:
        for example in examples:
            figure = Figure(figsize=(example.pixels.shape[1] / 72, example.pixels.shape[0] / 72))
            axes = figure.add_axes((0, 0, 1, 1))
            axes.imshow(example.pixels, cmap="gray", vmin=0, vmax=255, interpolation="none")
            axes.set_axis_off()
            pages.savefig(figure)
