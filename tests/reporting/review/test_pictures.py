import base64
import io
import zipfile

import polars as pl
import pytest
from PIL import Image

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.pages.review.page import study_pictures

IMAGES = pl.DataFrame(
    [
        ("side", "a", "LATERAL", "images.zip", "small.png", 300, 200),
        ("front", "a", "PA", "large.jpg", None, 2048, 1600),
        ("lone", "b", "AP", "small.png", None, 300, 200),
        ("gone", "c", "AP", "Jane Doe.png", None, 300, 200),
    ],
    schema=["image_id", "study_id", "view", "path", "member", "height", "width"],
    orient="row",
)


def opened(url):
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def test_originals_are_shown_frontal_first_reduced_but_never_enlarged(tmp_path):
    Image.new("L", (1600, 2048), 200).save(tmp_path / "large.jpg", comment="Jane Doe")
    Image.new("L", (200, 300), 50).save(tmp_path / "small.png")
    with zipfile.ZipFile(tmp_path / "images.zip", "w") as archive:
        archive.write(tmp_path / "small.png", "small.png")
    pictures = {study: list(map(opened, urls)) for study, urls in study_pictures(IMAGES, tmp_path, "ab").items()}
    assert [(image.size, image.getpixel((9, 9))) for image in pictures["a"]] == [((800, 1024), 200), ((200, 300), 50)]
    assert len(pictures["b"]) == 1
    assert "comment" not in pictures["a"][0].info


def test_a_lost_original_is_reported_without_its_name(tmp_path):
    with pytest.raises(UserError, match="image file is missing") as error:
        study_pictures(IMAGES, tmp_path, "c")
    assert "Jane" not in str(error.value)
