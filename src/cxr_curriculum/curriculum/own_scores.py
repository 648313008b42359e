"""Checks a user's own difficulty scores: one finite number for each training example, higher meaning harder."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.sheets import read_sheet

log = logging.getLogger(__name__)


def scores_from_function(examples: pl.DataFrame, function: Callable[[pl.DataFrame], Iterable[float]]) -> np.ndarray:
    scores = np.array(list(function(examples)), dtype=np.float64)
    if scores.shape != (len(examples),) or not np.isfinite(scores).all():
        raise UserError(f"{function.__name__} must return one finite number for each of the {len(examples)} examples.")
    return scores


def scores_from_file(ids: pl.Series, path: Path, encoding: str) -> np.ndarray:
    given = read_sheet(path, ["id", "score"], encoding=encoding).with_columns(pl.all().str.strip_chars())
    if len(repeated := given.filter(pl.col("id").is_duplicated())):
        raise UserError(f"{path} gives the id {repeated['id'][0]} more than once. Keep one row for each example.")
    if len(missing := ids.filter(~ids.is_in(given["id"].implode()))):
        raise UserError(f"{path} lacks {len(missing)} training examples, such as {missing[0]}. Add a row for each.")
    if len(given) > len(ids):
        log.warning("%s has %d rows that are not training examples; they are not used.", path, len(given) - len(ids))
    table = ids.to_frame("id").join(given, on="id", maintain_order="left")
    table = table.with_columns(number=pl.col("score").cast(pl.Float64, strict=False))
    if len(bad := table.filter(~pl.col("number").is_finite().fill_null(False))):
        raise UserError(
            f"{path}: the score of {bad['id'][0]} is {bad['score'][0] or ''!r}. "
            "Write a finite number, with a point for decimals and no thousands separator."
        )
    return table["number"].to_numpy()
