"""Which point of a run's curves.parquet its weights are from."""

from typing import Any

import polars as pl

KEPT = "kept"  # a column only where the choice is not the best score's


def with_last_kept(curves: pl.DataFrame) -> pl.DataFrame:
    return curves.with_columns((pl.col("step") == pl.col("step").max()).alias(KEPT))


def kept_point(curves: pl.DataFrame) -> dict[str, Any]:
    return curves.row(curves[KEPT if KEPT in curves.columns else "score"].arg_max() or 0, named=True)
