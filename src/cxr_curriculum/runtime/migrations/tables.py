"""Reads the tables of release 0.1, which lack some of today's columns."""

from collections.abc import Container

import polars as pl

_LATER_STUDY_COLUMNS = pl.Schema(
    {"study_time": pl.Datetime("us"), "study_order": pl.Int32, "addendum": pl.String, "addendum_counts": pl.Boolean}
)


def upgraded_studies(studies: pl.DataFrame) -> pl.DataFrame:
    """A stored table of studies, with the columns that came later left empty."""
    absent = {name: kind for name, kind in _LATER_STUDY_COLUMNS.items() if name not in studies}
    return studies.with_columns(pl.lit(None, kind).alias(name) for name, kind in absent.items())


def has_outdated_test(columns: Container[str], metric: str) -> bool:
    """That release's p-values and intervals left out the variation between seeds, so they must not be quoted."""
    return f"{metric}_p_patients" not in columns
