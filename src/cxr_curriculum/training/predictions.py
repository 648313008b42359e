"""The test predictions of a run, and the control that feeds it other studies' images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.storage import write_table


def with_shuffled_images(examples: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Every example gets the images of another, by a seeded cycle through all of them."""
    order = np.random.default_rng(seed).permutation(len(examples))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    return examples.with_columns(examples["images"].gather(donors))


def write_predictions(examples: pl.DataFrame, reports: Sequence[str], path: Path) -> None:
    identified = examples.select("id", "study_id", "patient_id", "reference")
    write_table(identified.with_columns(prediction=pl.Series(reports, dtype=pl.String)), path)
