"""How well the encoder's head ranks images, for each observation."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import rankdata

from cxr_curriculum.labelling.observations import OBSERVATIONS
from cxr_curriculum.storage import write_csv
from cxr_curriculum.training.encoder_labels import LabelledImages


def auroc_table(scores: np.ndarray, images: LabelledImages) -> pl.DataFrame:
    """`scores` has one row for each of `images`. AUROC is null without both a positive and a negative."""
    rows = []
    for column, name in enumerate(OBSERVATIONS):
        certain = images.certain[:, column]
        positive = images.positive[certain, column]
        positives, negatives = int(positive.sum()), int((~positive).sum())
        wins = rankdata(scores[certain, column].astype(float))[positive].sum() - positives * (positives + 1) / 2
        auroc = wins / (positives * negatives) if positives and negatives else None
        rows.append((name, auroc, positives, negatives, int((~certain).sum())))
    schema = {"observation": str, "auroc": float, "positive": int, "negative": int, "uncertain": int}
    return pl.DataFrame(rows, schema, orient="row")


def write_auroc(scores: np.ndarray, val: LabelledImages, path: Path) -> None:
    write_csv(auroc_table(scores, val).with_columns(pl.col("auroc").round(4), split=pl.lit("val")), path)
