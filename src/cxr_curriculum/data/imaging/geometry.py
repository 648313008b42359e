"""What a DICOM header says of the picture's form: the shape of a pixel, and the part that a shutter leaves open."""

import math

import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset

from cxr_curriculum.data.imaging.decoded import check_shape
from cxr_curriculum.data.imaging.dicom_tags import tag_values

# Each gives the vertical size, then the horizontal (PS3.3, 10.7.1.3 and C.7.6.3.1.7). The first that is valid counts.
PIXEL_SIZES = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
PLACEHOLDER = [1, 1]  # what converters write for a size that they do not know
SQUARE_WITHIN = 0.005  # detectors state their spacing to more digits than matter
EDGES = ("UpperHorizontal", "LowerHorizontal", "LeftVertical", "RightVertical")


def pixel_aspect(dataset: Dataset) -> float:
    """A pixel's height over its width."""
    for keyword in PIXEL_SIZES:
        if len(sizes := _numbers(dataset, keyword)) == 2 and min(sizes) > 0 and sizes != PLACEHOLDER:
            return 1 if math.isclose(*sizes, rel_tol=SQUARE_WITHIN) else sizes[0] / sizes[1]
    return 1


def with_square_pixels(pixels: np.ndarray, aspect: float) -> np.ndarray:
    """Stretches the coarser direction, so that no detail is lost."""
    rows, columns = round(pixels.shape[0] * max(1, aspect)), round(pixels.shape[1] / min(1, aspect))
    check_shape(rows, columns)
    return np.array(Image.fromarray(pixels).resize((columns, rows), Image.Resampling.BILINEAR))


def shuttered(dataset: Dataset, notes: list[str]) -> np.ndarray | None:
    """Which pixels lie outside any of the display shutter's shapes (PS3.3, C.7.6.11). None if none do."""
    hidden = None
    for shape in filter(None, tag_values(dataset, "ShutterShape")):
        opening = _opening(str(shape).strip().upper(), dataset)
        if opening is None or not (opening if hidden is None else opening & ~hidden).any():
            notes.append("invalid shutter ignored")
        else:
            hidden = ~opening if hidden is None else hidden | ~opening
    return hidden if hidden is not None and hidden.any() else None


def _opening(shape: str, dataset: Dataset) -> np.ndarray | None:
    """The pixels that one shutter shape leaves open, or None if it is invalid. Edges count from 1, and are open."""
    rows, columns = np.ogrid[1 : dataset.Rows + 1, 1 : dataset.Columns + 1]
    if shape == "RECTANGULAR":
        edges = [edge for name in EDGES for edge in _numbers(dataset, f"Shutter{name}Edge")]
        # Some devices write zeros for "no shutter".
        if len(edges) == 4 and edges[0] < edges[1] and edges[2] < edges[3]:
            return ((edges[0] <= rows) & (rows <= edges[1])) & ((edges[2] <= columns) & (columns <= edges[3]))
    elif shape == "CIRCULAR":
        circle = _numbers(dataset, "CenterOfCircularShutter") + _numbers(dataset, "RadiusOfCircularShutter")
        if len(circle) == 3 and circle[2] > 0:
            row, column, radius = circle  # which counts pixels along a row
            return (columns - column) ** 2 <= radius**2 - ((rows - row) * pixel_aspect(dataset)) ** 2
    elif shape == "POLYGONAL":
        vertices = _numbers(dataset, "VerticesOfThePolygonalShutter")
        corners = [(column - 1, row - 1) for row, column in zip(vertices[::2], vertices[1::2], strict=False)]
        if len(set(corners)) >= 3 and len(vertices) % 2 == 0:
            mask = Image.new("1", (dataset.Columns, dataset.Rows))
            ImageDraw.Draw(mask).polygon(corners, fill=1)
            return np.array(mask)
    return None


def _numbers(dataset: Dataset, keyword: str) -> list[float]:
    """A tag's values as numbers, or an empty list if any of them is not one."""
    try:
        numbers = [float(str(value)) for value in tag_values(dataset, keyword)]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
