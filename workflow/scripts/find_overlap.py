"""List the patients whom a mixture must not learn from, since one of its datasets holds them out."""

import logging
from pathlib import Path

import polars as pl

from cxr_curriculum.data.imaging.pixels import iter_pixels
from cxr_curriculum.data.selection.overlap import overlapping_patients
from cxr_curriculum.data.selection.studies import marked
from cxr_curriculum.runtime.jobs import StoredTask
from cxr_curriculum.storage import read_table, write_csv

log = logging.getLogger(__name__)


class FindOverlap(StoredTask):
    studies: list[Path]
    images: list[Path]
    shards: list[Path]
    datasets: list[tuple[str, str, int]]  # each one's name and layout, and how many of the shards are its own
    overlap: Path


def main(task: FindOverlap) -> None:
    studies, images, owners = [], [], []
    for (name, _, shards), listed, pictured in zip(task.datasets, task.studies, task.images, strict=True):
        own = read_table(listed, ["study_id", "patient_id", "split"])
        studies.append(marked(own.with_columns(dataset=pl.lit(name), own_id="patient_id"), name, home=""))
        images.append(marked(read_table(pictured, ["image_id", "study_id"]), name, home=""))
        owners += [name] * shards
    shards_of = zip(owners, task.shards, strict=True)
    pixels = ((f"{name}:{image}", array) for name, shard in shards_of for image, array in iter_pixels([shard]))
    layouts = {name: layout for name, layout, _ in task.datasets}
    overlap = overlapping_patients(pl.concat(studies), pl.concat(images), pixels, layouts)
    write_csv(overlap, task.overlap)
    for name, reason, count in overlap.group_by("dataset", "reason", maintain_order=True).len().iter_rows():
        log.warning("%d patients of %s are left out of the mixture, as %s: see %s.", count, name, reason, task.overlap)
