"""One rater's offline page. It is given the two texts and the pictures, and nothing else from the key."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.data.imaging.decode import decode_image
from cxr_curriculum.data.imaging.decoded import UnreadableImage
from cxr_curriculum.data.imaging.shards import source_contents
from cxr_curriculum.data.imaging.views import cmcl_pair
from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.pages.html import data_url, jpeg, templates
from cxr_curriculum.reporting.pages.review.keys import Key
from cxr_curriculum.storage import FORMAT_VERSION, VERSION_KEY

LONGER_SIDE = 1024


def _picture(content: bytes | str, shape: tuple[int, int]) -> str:
    """An image file as a data URL, encoded afresh so that its header stays out of the page. It is never enlarged."""
    if isinstance(content, str):
        raise UnreadableImage(content)
    size = min(shape) * LONGER_SIDE // max(shape) if max(shape) > LONGER_SIDE else None
    return data_url(jpeg(decode_image(content, size=size).pixels, quality=90, optimize=True), "jpeg")


def study_pictures(images: pl.DataFrame, root: Path, study_ids: Collection[str]) -> dict[str, list[str]]:
    """Each study's one or two images, as data URLs."""
    studies = images.filter(pl.col("study_id").is_in(list(study_ids))).partition_by("study_id")
    shown = pl.concat(study[list(dict.fromkeys(cmcl_pair(study["view"].to_list())))] for study in studies)
    shapes = {image: (height, width) for image, height, width in shown.select("image_id", "height", "width").rows()}
    try:
        contents = source_contents(root, shown.select("image_id", "path", "member").rows())
        urls = {image: _picture(content, shapes[image]) for image, content in contents}
    except UnreadableImage as error:
        raise UserError(
            f"A test image under {root.absolute()} can no longer be read: {error.reason}. The pages show the "
            "original images, so restore the dataset's files."
        ) from None
    by_study = shown.group_by("study_id").agg("image_id")
    return {study: [urls[image] for image in own] for study, own in by_study.iter_rows()}


def as_prose(report: str) -> str:
    """The models write `no effusion . clear lungs .`; a reader gets capitals, and full stops in their place."""
    closed = re.sub(r" \.(?= |$)", ".", " ".join(report.split()))
    return re.sub(r"(?:^|(?<=\. ))[a-z]", lambda letter: letter[0].upper(), closed)


def render_page(key: Key, pictures: Mapping[str, Sequence[str]]) -> str:
    studies = [
        {"images": pictures[screen.study_id], "left": as_prose(screen.left), "right": as_prose(screen.right)}
        for screen in key.screens
    ]
    data = {"stamp": {VERSION_KEY: FORMAT_VERSION, "page": key.page}, "rater": key.rater, "studies": studies}
    page = templates(Path(__file__).parent / "template").get_template("page.html")
    return page.render(rater=key.rater, count=len(studies), data=data)
