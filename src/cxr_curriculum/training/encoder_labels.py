"""The labelled images of one split: an image takes its study's labels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.observations import OBSERVATIONS
from cxr_curriculum.storage import read_table


class LabelledImages(NamedTuple):
    rows: np.ndarray  # in images.parquet, ascending
    positive: np.ndarray  # bool (images, observations); a blank label is negative
    certain: np.ndarray  # bool; uncertain labels enter no loss and no score


def read_labelled(studies: Path, images: Path, labels: Path, split: str) -> LabelledImages:
    chosen = read_table(studies, ["study_id", "split"]).filter(pl.col("split") == split)
    table = read_table(images, ["study_id"]).with_row_index("row").join(chosen, on="study_id")
    table = table.join(read_table(labels), on="study_id").sort("row")
    values = table.select(pl.col(*OBSERVATIONS).fill_null(0)).to_numpy()
    return LabelledImages(table["row"].to_numpy().astype(np.int64), values == 1, values != -1)


def read_for_fitting(studies: Path, images: Path, labels: Path) -> tuple[LabelledImages, LabelledImages]:
    """The training and the validation images. The test split is never read."""
    train, val = (read_labelled(studies, images, labels, split) for split in ("train", "val"))
    if not len(train.rows) or not len(val.rows):
        raise UserError(
            f"{studies} has no labelled {'validation' if len(train.rows) else 'training'} study to fit the encoder on. "
            "Give the dataset both splits, or choose another `encoder.source`."
        )
    return train, val
