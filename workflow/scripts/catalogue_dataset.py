"""List a dataset's studies, images and labels with its layout's reader, and give each image a shard."""

import logging
import zlib
from importlib import import_module
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.settings import AnyDataset
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.runtime.store.files import file_digest
from cxr_curriculum.storage import write_json, write_table

log = logging.getLogger(__name__)

LABEL_SCHEMA = pl.Schema({"study_id": pl.String, **dict.fromkeys(OBSERVATIONS, pl.Int8)})


class CatalogueDataset(Task):
    root: Path
    settings: AnyDataset
    shards: int
    studies: Path
    images: Path
    labels: Path
    exclusions: Path
    source: Path
    manifest: Path | None = None


def main(task: CatalogueDataset) -> None:
    layout = import_module(f"cxr_curriculum.data.layouts.{task.settings.layout}")
    try:
        catalogue: Catalogue = layout.read_catalogue(task.root, task.settings)
    except UserError as error:
        raise UserError(error if str(task.root) in str(error) else f"In {task.root}: {error}") from None
    # By id alone, so that adding an image moves no other.
    shard = pl.Series(
        [zlib.crc32(image.encode()) % task.shards for image in catalogue.images["image_id"]], dtype=pl.UInt32
    )
    given = pl.DataFrame(schema=LABEL_SCHEMA) if catalogue.labels is None else catalogue.labels
    write_table(catalogue.studies, task.studies)
    write_table(catalogue.images.with_columns(shard=shard), task.images)
    write_table(given.select(LABEL_SCHEMA.names()).cast(LABEL_SCHEMA), task.labels)
    write_table(catalogue.exclusions, task.exclusions)
    # The digest tells the shards to look again when an image has changed and no table has.
    write_json(
        {
            "root": str(task.root),
            "digest": file_digest(task.manifest) if task.manifest else task.job.spec["content"]["listing"][0],
        },
        task.source,
    )
    counts = len(catalogue.studies), len(catalogue.images), len(catalogue.exclusions)
    log.info("Listed %d studies with %d images, and left out %d.", *counts)
