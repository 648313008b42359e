"""A few stored images, found without reading the pixels of all the others."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from cxr_curriculum.storage import read_table


def stored_images(rows: Iterable[int], images: Path, shards: Sequence[Path]) -> dict[int, np.ndarray]:
    """The pixels of these rows of images.parquet."""
    ids = read_table(images, ["image_id"])["image_id"]
    wanted = {ids[row]: row for row in rows}
    found = {}
    for shard in shards:
        with pq.ParquetFile(shard) as file:
            for group in range(file.num_row_groups):
                held = file.read_row_group(group, ["image_id"], use_threads=False)["image_id"].to_pylist()
                if places := [place for place, image in enumerate(held) if image in wanted]:
                    table = file.read_row_group(group, ["image_id", "stored_height", "pixels"], use_threads=False)
                    for image in table.take(places).to_pylist():
                        pixels = np.frombuffer(image["pixels"], np.uint8).reshape(image["stored_height"], -1)
                        found[wanted[image["image_id"]]] = pixels
    return found
