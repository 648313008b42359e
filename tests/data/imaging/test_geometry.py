"""Pixels that are not square, and display shutters."""

import numpy as np
import pytest

from cxr_curriculum.data.imaging.decode import decode_image
from cxr_curriculum.data.imaging.decoded import UnreadableImage
from tests.data.imaging.image_files import dicom, saved

ROWS, COLUMNS = np.mgrid[1:41, 1:61]
RAMP = (1000 + 20 * COLUMNS + ROWS).astype(np.uint16)
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def decoded(pixels=RAMP, photometric="MONOCHROME2", recipe="windowed", size=None, **tags):
    return decode_image(saved(dicom(pixels, photometric, **tags)), recipe, size)


@pytest.mark.parametrize(
    ("tags", "shape"),
    [
        ({"PixelSpacing": [0.2, 0.1]}, (80, 60)),
        ({"ImagerPixelSpacing": [0.1, 0.15]}, (40, 90)),
        ({"NominalScannedPixelSpacing": [0.2, 0.1]}, (80, 60)),
        ({"PixelAspectRatio": [3, 2]}, (60, 60)),
        ({"PixelSpacing": [0.1, 0.1], "ImagerPixelSpacing": [0.2, 0.1]}, (40, 60)),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": None, "PixelAspectRatio": [2, 1]}, (80, 60)),
        ({"PixelSpacing": [1, 1], "ImagerPixelSpacing": [0.4, 0.2]}, (80, 60)),
        ({"PixelSpacing": [0.1]}, (40, 60)),
    ],
)
def test_pixels_are_made_square(tags, shape):
    image = decoded(**tags)
    assert (image.pixels.shape, image.shape) == (shape, (40, 60))
    assert ("pixels made square" in image.notes) == (shape != (40, 60))
    assert decoded(size=20, **tags).pixels.shape == tuple(20 * side // min(shape) for side in shape)


def test_an_absurd_spacing_takes_no_memory():
    with pytest.raises(UnreadableImage, match="more than 80,000,000 pixels"):
        decoded(PixelSpacing=[1e6, 0.1])


def rectangle(top, bottom, left, right):
    edges = {"UpperHorizontal": top, "LowerHorizontal": bottom, "LeftVertical": left, "RightVertical": right}
    return {f"Shutter{name}Edge": edge for name, edge in edges.items()}


VALUES = rectangle(5, 30, 11, 99) | {
    "CenterOfCircularShutter": [20, 25],
    "RadiusOfCircularShutter": 18,
    "VerticesOfThePolygonalShutter": [3, 3, 3, 38, 38, 3],
}
OPENINGS = {
    "RECTANGULAR": (ROWS >= 5) & (ROWS <= 30) & (COLUMNS >= 11),
    "CIRCULAR": np.hypot(ROWS - 20, COLUMNS - 25) <= 18,
    "POLYGONAL": (ROWS >= 3) & (COLUMNS >= 3) & (ROWS + COLUMNS <= 41),
}


@pytest.mark.parametrize("shapes", [*([shape] for shape in OPENINGS), list(OPENINGS)])
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_outside_a_shutter_is_black_and_takes_no_part_in_the_range(shapes, photometric):
    inside, tags = np.all([OPENINGS[shape] for shape in shapes], axis=0), VALUES | {"ShutterShape": shapes}
    shown = decoded(RAMP, photometric, ShutterPresentationValue=0xFFFF, **tags, **WINDOW).pixels
    assert np.array_equal(shown, decoded(RAMP, photometric, **WINDOW).pixels * inside)
    for recipe in ("windowed", "equalised"):
        dark, bright = (decoded(np.where(inside, RAMP, out), photometric, recipe, **tags).pixels for out in (0, 4095))
        assert np.array_equal(dark, bright)
        assert (dark[inside].min(), dark[inside].max()) == (0, 255)


def test_a_circular_shutter_is_round_on_pixels_that_are_not_square():
    shown = decoded(ShutterShape="CIRCULAR", PixelAspectRatio=[2, 1], **VALUES, **WINDOW).pixels > 40
    assert shown.any(axis=0).sum() == pytest.approx(shown.any(axis=1).sum(), abs=2)


@pytest.mark.parametrize("values", [{}, rectangle(0, 0, 0, 0), rectangle(50, 70, 1, 60), rectangle(1, None, 1, 60)])
def test_a_shutter_that_is_incomplete_or_hides_everything_is_ignored(values):
    image = decoded(ShutterShape="RECTANGULAR", **values, **WINDOW)
    assert np.array_equal(image.pixels, decoded(**WINDOW).pixels)
    assert image.notes == ("invalid shutter ignored",)
