"""Decodes a shard's images, and writes the files that hold pixels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cxr_curriculum.data.imaging.decode import image_bytes
from cxr_curriculum.data.imaging.decoded import Decoded, UnreadableImage
from cxr_curriculum.data.imaging.isolation import IsolatedDecoder
from cxr_curriculum.data.imaging.pages import PAGE_NOTE, looks_like_page
from cxr_curriculum.data.imaging.pixels import BATCH_ROWS, iter_pixels
from cxr_curriculum.data.imaging.resize import centre_crop, shorter_side
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.reading.archives import members
from cxr_curriculum.data.settings import PixelRecipe
from cxr_curriculum.storage import VERSION_METADATA, atomic

Source = tuple[str, str, str | None]  # image id, path, and its name inside that path if it is an archive


def decode_shard(
    root: Path, sources: Sequence[Source], recipe: PixelRecipe, size: int = STORED_SIZE
) -> Iterator[dict[str, Any]]:
    """Rows for `write_shard`, one a source."""
    with closing(IsolatedDecoder(recipe, size)) as decoder:
        for image, content in source_contents(root, sources):
            yield {"image_id": image, **_row(content if isinstance(content, str) else decoder.decode(content))}


def source_contents(root: Path, sources: Sequence[Source]) -> Iterator[tuple[str, bytes | str]]:
    """Each image's bytes, or why there are none. An archive is gone through once."""
    packed: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for image, path, member in sources:
        if member is not None:
            packed[path][member].append(image)
            continue
        try:
            yield image, image_bytes(root / path)
        except UnreadableImage as error:
            yield image, error.reason
    for archive, wanted in packed.items():
        for name, _, read in members(root / archive) if (root / archive).is_file() else ():
            if name in wanted:
                content = read()
                yield from ((image, content) for image in wanted.pop(name))
        yield from ((image, "image file is missing") for images in wanted.values() for image in images)


def _row(decoded: Decoded | str) -> dict[str, Any]:
    if isinstance(decoded, str):
        return {"problem": decoded}
    return {
        "height": decoded.shape[0],
        "width": decoded.shape[1],
        "header_view": decoded.view,
        "notes": "; ".join([*decoded.notes, PAGE_NOTE] if looks_like_page(decoded.pixels) else decoded.notes) or None,
        "stored_height": len(decoded.pixels),
        "pixels": decoded.pixels.tobytes(),
    }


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


def _batches(rows: Iterable[dict[str, Any]], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    rows = iter(rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        yield pa.RecordBatch.from_pylist(batch, schema)


def write_shard(rows: Iterable[dict[str, Any]], path: Path) -> None:
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, SHARD_SCHEMA, **options) as writer:
        for batch in _batches(rows, SHARD_SCHEMA):
            writer.write_batch(batch)


def write_crops(image_ids: Iterable[str], shards: Sequence[Path], path: Path, size: int | None = STORED_SIZE) -> None:
    """Writes each image's centre crop to one Arrow file or, without a `size`, the whole image.

    `image_ids` are those of images.parquet, in its order.
    """
    row_of = {image: row for row, image in enumerate(image_ids)}
    columns = {"pixels": pa.binary(size**2)} if size else {"pixels": pa.large_binary(), "height": pa.uint32()}
    schema = pa.schema({"row": pa.uint32(), **columns}, metadata=VERSION_METADATA)

    def stored(pixels: np.ndarray) -> dict[str, Any]:
        pixels = centre_crop(shorter_side(pixels, size), size) if size else pixels
        return {"pixels": pixels.tobytes(), "height": len(pixels)}

    rows = ({"row": row_of.pop(image), **stored(pixels)} for image, pixels in iter_pixels(shards) if image in row_of)
    with atomic(path) as scratch, pa.OSFile(str(scratch), "wb") as file, pa.ipc.new_file(file, schema) as writer:
        for batch in _batches(rows, schema):
            writer.write_batch(batch)
        if row_of:
            raise ValueError(f"The shards lack {len(row_of)} images, such as {next(iter(row_of))}.")
