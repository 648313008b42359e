"""Decode and resize one shard's images, unless these very files were decoded before."""

import logging
from functools import cached_property
from pathlib import Path

import polars as pl

from cxr_curriculum.data.imaging.shards import decode_shard, write_shard
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.reading.files import LISTING_MEMORY, remembered_digests
from cxr_curriculum.data.settings import PixelRecipe
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import read_json, read_table

log = logging.getLogger(__name__)


class DecodeImages(StoredTask):
    images: Path
    source: Path
    shard: int
    recipe: PixelRecipe
    pixels: Path
    size: int = STORED_SIZE

    @cached_property
    def root(self) -> Path:
        return Path(read_json(self.source)["root"])

    @cached_property
    def listed(self) -> pl.DataFrame:
        images = read_table(self.images, ["image_id", "path", "member", "shard"])
        return images.filter(pl.col("shard") == self.shard).drop("shard").sort("image_id")

    def contents(self, inputs: Files) -> object:
        files = [str(self.root / path) for path in self.listed["path"].unique(maintain_order=True)]
        # A frozen dataset has no listing, so each shard remembers its own files too.
        listing = self.images.parent.parent / LISTING_MEMORY
        return [self.listed.rows(), remembered_digests(files, listing.with_name(f"shard-{self.shard}.json"), listing)]


def main(task: DecodeImages) -> None:
    write_shard(decode_shard(task.root, task.listed.rows(), task.recipe, task.size), task.pixels)
    if task.size > STORED_SIZE and not task.shard:
        sides = read_table(task.pixels, ["height", "width"]).min_horizontal().drop_nulls().to_numpy()
        if small := (sides < task.size).sum():
            message = "%.0f%% of the first shard's image files are smaller than %d pixels, so that size adds no detail."
            log.warning(message, 100 * small / len(sides), task.size)
    log.info("Decoded %d images.", len(task.listed))
