"""Finds the studies that would put one picture into two splits."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from cxr_curriculum.data.imaging.copies import SIDE, find_copies, thumbnail

Pixels = Iterable[tuple[str, np.ndarray]]


def leaking_images(images: pl.DataFrame, pixels: Pixels) -> pl.DataFrame:
    """The rows of `images` whose picture a later split has too, with that image's `other_study` and `other_split`.

    Splits count as train, val, test, so no test image is ever among them.
    """
    pairs: list[tuple[int, int]] = []
    if images["split"].n_unique() > 1:
        row_of = {image: row for row, image in enumerate(images["image_id"])}
        thumbnails = np.zeros((len(images), SIDE, SIDE), np.uint8)
        for image, array in pixels:
            if image in row_of:
                thumbnails[row_of[image]] = thumbnail(array)
        test, val, train = ((images["split"] == split).arg_true().to_numpy() for split in ("test", "val", "train"))
        pairs += find_copies(thumbnails, among=val, of=test)
        leaving = images["study_id"].gather([row for row, _ in pairs])
        val = val[~images["study_id"].gather(val).is_in(leaving.implode()).to_numpy()]
        pairs += find_copies(thumbnails, among=train, of=np.concatenate([test, val]))
    rows, others = np.array(pairs, np.int64).reshape(-1, 2).T
    return images[rows].hstack(images[others].select(other_study="study_id", other_split="split"))
