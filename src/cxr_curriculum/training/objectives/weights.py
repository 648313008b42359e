"""Weights for the training examples: by the rarity of their findings, or from a column."""

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.reading.sheets import as_numbers
from cxr_curriculum.errors import UserError
from cxr_curriculum.training.objectives.settings import RARITY


def with_study_columns(training: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
    """The examples, with their studies' labels and attributes where the run reads those."""
    for name in ("labels", "attributes"):
        if name in inputs:
            new = inputs[name].select("study_id", pl.exclude(training.columns))
            training = training.join(new, "study_id", "left", maintain_order="left")
    return training


def rarity(examples: pl.DataFrame) -> np.ndarray:
    """One over the square root of the share of examples with its rarest finding. Having none counts as one more."""
    present = examples.select((pl.col(name) == 1).fill_null(False) for name in OBSERVATIONS).to_numpy()
    present = np.column_stack([present, ~present.any(1)])
    return np.where(present, present.mean(0), np.inf).min(1) ** -0.5


def _column(examples: pl.DataFrame, name: str) -> np.ndarray:
    if name not in examples.columns:
        raise UserError(
            f"`objective.weights`: `{name}` is neither `{RARITY}` nor a column that ingest keeps. See docs/own-data.md."
        )
    weights = as_numbers(examples[name].cast(pl.String).str.strip_chars()).to_numpy()
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        study, value = examples.select("study_id", pl.col(name).alias("value")).row(int(bad[0]))
        raise UserError(
            f"`objective.weights`: {len(bad)} training examples have no number of 0 or more in `{name}`. "
            f"Study {study} has {'none' if value is None else repr(value)}. Correct the sheet."
        )
    if not weights.any():
        raise UserError(f"`objective.weights`: `{name}` is 0 for every training example. Correct the sheet.")
    return weights


def example_weights(examples: pl.DataFrame, source: str) -> np.ndarray:
    """Their mean is 1, so that the learning rate keeps its meaning."""
    weights = rarity(examples) if source == RARITY else _column(examples, source)
    return weights / weights.mean()
