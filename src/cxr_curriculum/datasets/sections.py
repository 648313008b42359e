"""Gives each study its sections, from the dataset's own columns or else from the free text."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from cxr_curriculum.datasets.catalogue import SECTIONS
from cxr_curriculum.datasets.limits import MAX_REPORT_CHARACTERS, REPORT_TOO_LONG
from cxr_curriculum.text.sections import extract_sections


def with_sections(studies: pl.DataFrame, extra_headers: Mapping[Any, Sequence[str]]) -> pl.DataFrame:
    """The catalogue's studies without `report`, and with `problem`: why a study cannot be used, or null."""
    texts = pl.col("report", *SECTIONS)
    too_long = pl.sum_horizontal(texts.str.len_chars()) > MAX_REPORT_CHARACTERS
    studies = studies.with_columns(problem=pl.when(too_long).then(pl.lit(REPORT_TOO_LONG)))
    studies = studies.with_columns(pl.when(pl.col("problem").is_null()).then(texts))
    found = pl.DataFrame(
        [extract_sections(report, extra_headers or None) if report else {} for report in studies["report"]],
        schema=dict.fromkeys(SECTIONS, pl.String),
    )
    return studies.drop("report").with_columns(
        _collapsed(studies[name]).fill_null(_collapsed(found[name])) for name in SECTIONS
    )


def _collapsed(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFC").str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars().replace("", None)
