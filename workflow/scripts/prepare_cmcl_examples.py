"""Pair each study's images with its findings, in one file for each split."""

import logging
from pathlib import Path
from typing import Literal

import polars as pl

from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_csv, write_table
from cxr_curriculum.training.cmcl_examples import cmcl_examples

log = logging.getLogger(__name__)


def main(
    studies: Path, images: Path, splits: list[Path], exclusions: Path, per_example: Literal["pair", "single"]
) -> None:
    examples, excluded = cmcl_examples(
        read_table(studies, ["study_id", "patient_id", "split", "findings"]),
        read_table(images, ["image_id", "study_id", "view"]),
        per_example,
    )
    for path in splits:
        split = examples.filter(pl.col("split") == path.stem).drop("split")
        log.info("%s: %d examples.", path.stem, len(split))
        write_table(split, path)
    write_csv(excluded, exclusions)
    if len(excluded):
        log.warning("%d studies have no findings, and are left out of CMCL: see %s.", len(excluded), exclusions)


if __name__ == "__main__":
    run_script(main)
