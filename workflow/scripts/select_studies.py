"""Write the studies and images of a run with `data`, as if they were a dataset of their own without a test split."""

import logging
from pathlib import Path

import polars as pl

from cxr_curriculum.data.selection.studies import marked, selected
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_csv, read_table, write_csv, write_table

log = logging.getLogger(__name__)


class SelectStudies(Task):
    all_studies: list[Path]
    all_images: list[Path]
    overlap: Path | None = None
    datasets: list[str]
    home: str
    fraction: float
    mismatch: float
    seed: int
    studies: Path
    images: Path
    swapped: Path


def main(task: SelectStudies) -> None:
    study_parts, image_parts = [], []
    for name, listed, pictured in zip(task.datasets, task.all_studies, task.all_images, strict=True):
        own = read_table(listed)
        if task.overlap:
            own = own.join(read_csv(task.overlap).filter(dataset=name), "patient_id", "anti", maintain_order="left")
        study_parts.append(marked(selected(own, name, task.fraction, task.mismatch, task.seed), name, task.home))
        # All of them, since an image's row here is its row in the datasets' arrays, laid end to end.
        image_parts.append(marked(read_table(pictured), name, task.home))
    studies, images = (pl.concat(parts, how="diagonal_relaxed") for parts in (study_parts, image_parts))
    for ids in (studies["study_id"], images["image_id"]):
        for twice in ids.filter(ids.is_duplicated()):
            raise UserError(f"An id of {task.home}, {twice}, starts with another dataset's name. Rename that dataset.")
    swapped = studies.filter(pl.col("study_id") != pl.col("report_of")).select("study_id", "report_of")
    write_table(studies, task.studies)
    write_table(images, task.images)
    write_csv(swapped, task.swapped)
    log.info(
        "%d training studies, of which %d have another's report.", len(studies.filter(split="train")), len(swapped)
    )
