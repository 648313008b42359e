"""One picture in two splits."""

import numpy as np
import pytest
from PIL import Image

from cxr_curriculum.data.imaging.copies import find_copies, thumbnail
from cxr_curriculum.data.imaging.decode import decode_image
from cxr_curriculum.data.imaging.decoded import to_bytes
from cxr_curriculum.data.layouts.phantoms import Findings, draw_frontal
from cxr_curriculum.data.settings import FolderSettings
from tests.data.imaging.image_files import dicom, flat, raster, saved
from tests.data.ingesting import ingest, write


def phantom(seed, **findings):
    return to_bytes(draw_frontal(Findings(**findings), np.random.default_rng(seed)))


def copies(files, originals):
    thumbnails = np.stack([thumbnail(decode_image(file, size=224).pixels) for file in (*originals, *files)])
    rows = np.arange(len(thumbnails))
    return [other for _, other in find_copies(thumbnails, rows[len(originals) :], rows[: len(originals)])]


@pytest.mark.parametrize(
    "save",
    [
        raster,
        lambda pixels: raster(255 - pixels),
        lambda pixels: raster(pixels, "JPEG", quality=40),
        lambda pixels: raster(np.array(Image.fromarray(pixels).resize((128, 128)))),
        lambda pixels: raster(pixels.astype(np.uint16) * 16),
        lambda pixels: saved(dicom(4095 - pixels.astype(np.uint16) * 16, "MONOCHROME1")),
        lambda pixels: saved(dicom(pixels.astype(np.uint16) * 16, WindowCenter=1900, WindowWidth=3400)),
    ],
)
def test_a_copy_is_found_in_any_form(save):
    assert copies([save(phantom(1))], [raster(phantom(seed)) for seed in range(3)]) == [1]


def test_similar_pictures_and_blanks_are_no_copies():
    files = [flat(0), *(raster(phantom(seed), compress_level=0) for seed in range(40))]
    assert not copies([flat(0), raster(phantom(0, nodule="left")), *files[21:]], files[:21])


def test_a_picture_stays_in_its_last_split_and_the_other_study_goes_whole(tmp_path):
    rows = [
        ("a", "train", 0),  # as in test
        ("a", "train", 1),
        ("b", "train", 2),  # as in val
        ("c", "train", 3),  # as in a validation study that goes
        ("d", "val", 2),
        ("e", "val", 0),
        ("e", "val", 3),
        ("f", "test", 0),
        ("g", "test", 0),
    ]
    sheet = "".join(f"{study}{seed}.png,{study},{study},{split},Clear.\n" for study, split, seed in rows)
    files = {f"{study}{seed}.png": raster(phantom(seed)) for study, _, seed in rows}
    root = write(files | {"reports.csv": f"path,study_id,patient_id,split,findings\n{sheet}".encode()}, tmp_path / "in")
    result = ingest(root, FolderSettings(shards=2), tmp_path / "out")
    assert result.studies["study_id"].to_list() == result.images["study_id"].to_list() == list("cdfg")
    assert result.exclusions == {
        **dict.fromkeys(("a0.png", "e0.png"), "duplicate: the same image is in the test split"),
        **dict.fromkeys("ae", "study shares an image with the test split"),
        "b2.png": "duplicate: the same image is in the val split",
        "b": "study shares an image with the val split",
    }
