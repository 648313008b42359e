"""The figures that papers print, always in rows of their own whose `source` says so."""

from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.tables.columns import METRICS, in_order

FOLDER = Path(__file__).parent / "paper_tables"


def published_rows(table: str, layouts: tuple[str, ...] = ()) -> pl.DataFrame | None:
    """The paper's rows for datasets of these layouts or, where it has none, all its rows."""
    if not (file := FOLDER / f"{table}.csv").is_file():
        return None
    rows = pl.read_csv(file.read_bytes(), schema_overrides=dict.fromkeys(METRICS, pl.Float64))
    if "source" not in rows.columns:
        paper = "GIT-CXR" if table.startswith("gitcxr") else "CMCL"
        rows = rows.with_columns(source=pl.lit(f"published: {paper}, Table {table[-1]}"))
    comparable = rows.filter(pl.col("dataset").is_in(layouts))
    return (comparable if comparable.height else rows).select(in_order(rows.columns))


def with_published(measured: pl.DataFrame, published: pl.DataFrame) -> pl.DataFrame:
    table = pl.concat([measured, published], how="diagonal_relaxed")
    return table.select(in_order(table.columns))
