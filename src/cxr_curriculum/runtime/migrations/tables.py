"""Reads the tables of release 0.1, which lack some of today's columns."""

import polars as pl


def _with_empty(table: pl.DataFrame, **columns: pl.DataType) -> pl.DataFrame:
    return table.with_columns(pl.lit(None, kind).alias(name) for name, kind in columns.items() if name not in table)


def with_time_columns(studies: pl.DataFrame) -> pl.DataFrame:
    return _with_empty(studies, study_time=pl.Datetime("us"), study_order=pl.Int32())


def with_addendum_columns(studies: pl.DataFrame) -> pl.DataFrame:
    return _with_empty(studies, addendum=pl.String(), addendum_counts=pl.Boolean())
