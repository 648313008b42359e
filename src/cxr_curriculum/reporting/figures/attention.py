"""Where a model looks while it writes each sentence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.lines import Line2D

from cxr_curriculum.data.imaging.resize import squash
from cxr_curriculum.reporting.figures.canvas import BLUE, GREY, Canvas, fitted, styled
from cxr_curriculum.reporting.figures.placing import place_image, place_text
from cxr_curriculum.reporting.figures.plans import Origin


class _Sizes(NamedTuple):
    columns: int
    most_sentences: int
    side: float  # this and the rest are in inches
    caption: float
    heading: float
    margin: float


_SCREEN, _PAPER = _Sizes(4, 8, 1.15, 0.55, 0.27, 0.12), _Sizes(2, 4, 0.7, 0.44, 0.2, 0.02)
_HEAT = LinearSegmentedColormap.from_list("heat", [(1, 0.85, 0.1, 0), (1, 0.6, 0, 0.45), (0.9, 0.05, 0, 0.75)])
_DOT: dict[str, Any] = {"color": "#ffe14d", "edgecolors": "black", "linewidths": 0.4}
_MEANING = "A region's weight, as a multiple of even attention"


@dataclass(frozen=True)
class Attended:
    study_id: str
    images: Sequence[np.ndarray]
    sentences: Sequence[str]
    weights: np.ndarray  # (sentences, views × regions)

    @property
    def maps(self) -> np.ndarray:
        """(sentences, views, rows, columns), as multiples of the weight that even attention would give."""
        regions = self.weights.shape[1]
        side = math.isqrt(regions // len(self.images))
        relative = regions * self.weights / np.maximum(self.weights.sum(1, keepdims=True), 1e-12)
        return relative.reshape(len(self.weights), len(self.images), side, side)


def _height(study: Attended, sizes: _Sizes) -> float:
    rows = math.ceil(min(len(study.sentences), sizes.most_sentences) / sizes.columns)
    return sizes.heading + rows * (sizes.side + sizes.caption)


def _tint(axes: Axes, weights: np.ndarray, scale: Normalize) -> None:
    axes.imshow(weights, cmap=_HEAT, norm=scale, extent=axes.images[0].get_extent(), interpolation="nearest")


def _dot(axes: Axes, weights: np.ndarray, scale: Normalize) -> None:
    """In grey print a tint would pass for part of the X-ray, so a dot's area stands for the weight."""
    rows, columns = (np.argwhere(weights > 1).T + 0.5) / len(weights)
    areas = _dot_areas(weights[weights > 1], scale, len(weights))
    axes.scatter(columns, 1 - rows, areas, transform=axes.transAxes, **_DOT)


def _dot_areas(weights: np.ndarray, scale: Normalize, regions_across: int) -> np.ndarray:
    return np.asarray(scale(weights)) * (72 * _PAPER.side / regions_across) ** 2


def _draw_study(figure: Canvas, study: Attended, top: float, scale: Normalize, sizes: _Sizes) -> None:
    count, most, width = len(study.sentences), sizes.most_sentences, figure.get_figwidth() - 2 * sizes.margin
    cut = f", the first {most} of {count} sentences" if count > most else ""
    heading = f"Study {study.study_id}{cut}" + ("" if count else ": the model wrote nothing")
    place_text(figure, heading, sizes.margin, top, width, colour=BLUE)
    cell = width / sizes.columns
    for place, (sentence, maps) in enumerate(zip(study.sentences[:most], study.maps, strict=False)):
        row, column = divmod(place, sizes.columns)
        left, upper = sizes.margin + column * cell, top + sizes.heading - 0.05 + row * (sizes.side + sizes.caption)
        for view, (pixels, weights) in enumerate(zip(study.images, maps, strict=True)):
            # The encoder sees the whole image as a square, so that is what the regions tile.
            axes = place_image(figure, squash(pixels), left + view * (sizes.side + 0.02), upper, sizes.side)
            fitted(_tint, _dot)(axes, weights, scale)
        place_text(figure, sentence, left, upper + sizes.side + 0.04, cell - 0.12, lines=3, size=fitted(8, 7))


def _explain_tints(figure: Canvas, scale: Normalize) -> None:
    height = figure.get_figheight()
    bar = figure.add_axes((0.3, 0.78 / height, 0.4, 0.1 / height))
    bar.grid(False)
    figure.colorbar(ScalarMappable(scale, _HEAT), bar, orientation="horizontal").set_label(_MEANING, size=8, color=GREY)
    bar.tick_params(labelsize=8)


def _explain_dots(figure: Canvas, scale: Normalize, regions_across: int) -> None:
    weights = np.asarray(scale.inverse(np.array([0.2, 0.6, 1])))
    dots = [
        Line2D([], [], ls="", marker="o", ms=area**0.5, mfc=_DOT["color"], mec="black", mew=0.4, label=f"{weight:.1f}")
        for weight, area in zip(weights, _dot_areas(weights, scale, regions_across), strict=True)
    ]
    figure.legend(handles=dots, loc="lower center", ncols=len(dots), title=_MEANING)


@styled
def attention_maps(studies: Sequence[Attended], system: str, seed: int, origin: Origin) -> Canvas:
    """Draw each sentence's attention on one scale for all maps, so that nearly even attention looks faint."""
    sizes = fitted(_SCREEN, _PAPER)
    height = fitted(1.45, 0.55) + sum(_height(study, sizes) for study in studies)
    figure = Canvas(f"Attention for each sentence: {system}", height, origin, f"seed {seed}", laid_out=False)
    scale = Normalize(1, max(2, *(study.maps[: sizes.most_sentences].max(initial=0) for study in studies)))
    top = figure.header + fitted(0.1, 0.02)
    for study in studies:
        _draw_study(figure, study, top, scale, sizes)
        top += _height(study, sizes)
    if sizes is _PAPER:
        _explain_dots(figure, scale, studies[0].maps.shape[-1])
    else:
        _explain_tints(figure, scale)
    return figure
