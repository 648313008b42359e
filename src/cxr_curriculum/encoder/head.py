"""The 14-way head on an encoder's features, the labelled images that it learns from, and its AUROC."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import VERSION_METADATA, atomic, read_table, write_csv

CHUNK = 512  # rows at a time, so that the features may stay on disk


class Head(NamedTuple):
    weight: np.ndarray  # (observations, width)
    bias: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        from scipy.special import expit  # slow to import, and most jobs that load this module apply no head

        return expit(features @ self.weight.T + self.bias)

    def save(self, path: Path) -> None:
        tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in self._asdict().items()}
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors, VERSION_METADATA))

    @classmethod
    def load(cls, path: Path) -> "Head":
        return cls(**load_file(path))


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


def auroc_table(scores: np.ndarray, images: LabelledImages) -> pl.DataFrame:
    """Each observation's AUROC, or null if it lacks positives or negatives. `scores` has a row for each image."""
    rows = []
    for column, name in enumerate(OBSERVATIONS):
        certain = images.certain[:, column]
        positive = images.positive[certain, column]
        positives, negatives = int(positive.sum()), int((~positive).sum())
        ranks = pl.Series(scores[certain, column], dtype=pl.Float64).rank().to_numpy()
        wins = ranks[positive].sum() - positives * (positives + 1) / 2
        auroc = wins / (positives * negatives) if positives and negatives else None
        rows.append((name, auroc, positives, negatives, int((~certain).sum())))
    schema = {"observation": str, "auroc": float, "positive": int, "negative": int, "uncertain": int}
    return pl.DataFrame(rows, schema, orient="row")


def write_auroc(scores: np.ndarray, val: LabelledImages, path: Path) -> None:
    write_csv(auroc_table(scores, val).with_columns(pl.col("auroc").round(4), split=pl.lit("val")), path)
