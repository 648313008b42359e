"""Writing stored pixels, a batch at a time: the shards, and the centre crops that `PixelStore` maps."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cxr_curriculum.datasets.pixels import BATCH_ROWS, iter_pixels
from cxr_curriculum.imaging.resize import STORED_SIZE, centre_crop
from cxr_curriculum.storage import VERSION_METADATA, atomic

SHARD_SCHEMA = pa.schema(
    {
        "image_id": pa.string(),
        "problem": pa.string(),  # why the image could not be decoded; the other columns are then null
        "height": pa.uint32(),
        "width": pa.uint32(),
        "header_view": pa.string(),
        "notes": pa.string(),
        "stored_height": pa.uint32(),
        "pixels": pa.binary(),
    },
    metadata=VERSION_METADATA,
)
CROP_SCHEMA = pa.schema({"row": pa.uint32(), "pixels": pa.binary(STORED_SIZE**2)}, metadata=VERSION_METADATA)


def _batches(rows: Iterable[dict[str, Any]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    rows = iter(rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        yield pa.RecordBatch.from_pylist(batch, schema)


def write_shard(rows: Iterable[dict[str, Any]], path: Path) -> None:
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, SHARD_SCHEMA, **options) as writer:
        for batch in _batches(rows, SHARD_SCHEMA):
            writer.write_batch(batch)


def write_crops(image_ids: Iterable[str], shards: Sequence[Path], path: Path) -> None:
    """`image_ids` are those of images.parquet, in its order."""
    row_of = {image: row for row, image in enumerate(image_ids)}
    crops = (
        {"row": row_of.pop(image), "pixels": centre_crop(pixels).tobytes()}
        for image, pixels in iter_pixels(shards)
        if image in row_of
    )
    with atomic(path) as scratch, pa.OSFile(str(scratch), "wb") as file, pa.ipc.new_file(file, CROP_SCHEMA) as writer:
        for batch in _batches(crops, CROP_SCHEMA):
            writer.write_batch(batch)
        if row_of:
            raise ValueError(f"The shards lack {len(row_of)} images, such as {next(iter(row_of))}.")
