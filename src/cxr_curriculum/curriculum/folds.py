"""Folds of the training patients, for losses under models that never saw the example."""

import hashlib

import numpy as np
import polars as pl

from cxr_curriculum.errors import UserError


def folds_of(examples: pl.DataFrame, count: int, seed: int) -> np.ndarray:
    """Each example's fold. It rests on the patient's id alone, so stages with different `data` agree on it."""
    digests = (hashlib.sha256(f"fold:{seed}:{patient}".encode()).digest() for patient in examples["patient_id"])
    return np.array([int.from_bytes(digest[:8], "big") % count for digest in digests])


def outside_fold(examples: pl.DataFrame, fold: int, count: int, seed: int) -> pl.DataFrame:
    others = examples.filter(folds_of(examples, count, seed) != fold)
    if others.is_empty():
        raise UserError(
            f"All {examples['patient_id'].n_unique()} training patients fall into one fold, so no model can learn "
            "without them. Use more patients, or raise `curriculum.difficulty.folds`."
        )
    return others
