"""Pair frontal images (SV) or studies (MV) with their cleaned reports and contexts, in one file for each split."""

import logging
from pathlib import Path
from typing import Literal

import polars as pl

from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_csv, write_table
from cxr_curriculum.training.git_examples import git_examples

log = logging.getLogger(__name__)


def main(studies: Path, images: Path, splits: list[Path], exclusions: Path, views: Literal["sv", "mv"]) -> None:
    examples, excluded = git_examples(read_table(studies), read_table(images, ["image_id", "study_id", "view"]), views)
    for path in splits:
        split = examples.filter(pl.col("split") == path.stem).drop("split")
        log.info("%s: %d examples.", path.stem, len(split))
        write_table(split, path)
    write_csv(excluded, exclusions)
    if len(excluded):
        log.warning("%d studies are left out of GIT-CXR: see %s.", len(excluded), exclusions)


if __name__ == "__main__":
    run_script(main)
