"""Writes a family's examples as one file for each split, so that training is never handed the test split."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.storage import write_csv, write_table

log = logging.getLogger(__name__)


def write_examples(examples: pl.DataFrame, excluded: pl.DataFrame, splits: Sequence[Path], exclusions: Path) -> None:
    """Each of `splits` is named after its split."""
    for path in splits:
        split = examples.filter(pl.col("split") == path.stem).drop("split")
        log.info("%s: %d examples.", path.stem, len(split))
        write_table(split, path)
    write_csv(excluded, exclusions)
    if len(excluded):
        log.warning("%d studies give no example for these models: see %s.", len(excluded), exclusions)
