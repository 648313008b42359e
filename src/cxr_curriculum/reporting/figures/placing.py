"""Images and wrapped text, placed on a figure in inches from its top left corner."""

import textwrap
import warnings
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cxr_curriculum.reporting.figures.canvas import MISSING_GLYPH, fitted

_LONGEST_SHOWN = 2000  # characters; no box holds more


def place_image(figure: Figure, pixels: np.ndarray, left: float, top: float, side: float) -> Axes:
    width, height = figure.get_size_inches()
    axes = figure.add_axes((left / width, 1 - (top + side) / height, side / width, side / height))
    axes.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    axes.set_axis_off()
    return axes


@cache
def _letter_width(letter: str) -> float:
    """A letter's width as a share of the font's size, measured between two bars so that it keeps its margins."""
    font = FontProperties(size=100)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        between, without = (
            text_to_path.get_text_width_height_descent(text, font, False) for text in (f"|{letter}|", "||")
        )
    return (between[0] - without[0]) / 100


def _inches(line: str, size: float) -> float:
    return sum(map(_letter_width, line)) * size / 72


def wrapped(text: str, width: float, lines: int, size: float) -> list[str]:
    """Lines that fit `width` inches, however wide their letters. A text that is cut ends in an ellipsis."""
    text = " ".join("".join(char if char.isprintable() else " " for char in text[:_LONGEST_SHOWN]).split())
    if not text:
        return []
    columns = int(len(text) * width / max(_inches(text, size), 0.01))
    while True:
        broken = textwrap.wrap(text, max(columns, 4), max_lines=lines, placeholder=" …")
        if columns <= 4 or all(_inches(line, size) <= width for line in broken):
            return broken
        columns = int(0.95 * columns)


def place_text(
    figure: Figure,
    text: str,
    left: float,
    top: float,
    width: float,
    lines: int = 1,
    size: float | None = None,
    colour: str = "black",
) -> None:
    inches, size = figure.get_size_inches(), size or fitted(9, 7)
    content = "\n".join(wrapped(text, width, lines, size))
    figure.text(left / inches[0], 1 - top / inches[1], content, size=size, color=colour, va="top", linespacing=1.3)
