"""Reading stored pixels: streamed from the shards, or at random from one memory-mapped file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cxr_curriculum.storage import VERSION_KEY, check_version

BATCH_ROWS = 256


def _check_schema(path: Path, schema: pa.Schema) -> None:
    version = (schema.metadata or {}).get(VERSION_KEY.encode())
    check_version(path, version and version.decode())


def iter_pixels(shards: Sequence[Path]) -> Iterator[tuple[str, np.ndarray]]:
    """Each decoded image's id and pixels. Some ids may belong to no kept study."""
    for shard in shards:
        with pq.ParquetFile(shard) as file:
            _check_schema(shard, file.schema_arrow)
            for group in range(file.num_row_groups):
                rows = file.read_row_group(group, ["image_id", "stored_height", "pixels"], use_threads=False)
                for image, height, pixels in zip(*rows.to_pydict().values(), strict=True):
                    if pixels is not None:
                        yield image, np.frombuffer(bytearray(pixels), np.uint8).reshape(height, -1)


class PixelStore:
    """`store[rows]` gives these rows of images.parquet, as uint8 (n, side, side). Whole images are read one by one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        reader = pa.ipc.open_file(pa.memory_map(str(path)))
        _check_schema(path, reader.schema)
        self._batches = [reader.get_batch(number) for number in range(reader.num_record_batches)]
        self._side = 0 if "height" in reader.schema.names else math.isqrt(reader.schema.field("pixels").type.byte_width)
        # The file is in the shards' order, in full batches but for the last.
        rows = [np.frombuffer(batch["row"].buffers()[1], np.uint32, len(batch)) for batch in self._batches]
        self._positions = np.argsort(np.concatenate(rows))

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, rows: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        positions = self._positions[rows if isinstance(rows, slice) else np.asarray(rows, dtype=np.intp)]
        if not positions.ndim:
            return self._image(int(positions)).copy()
        crops = np.empty((*positions.shape, self._side, self._side), np.uint8)
        for place, position in np.ndenumerate(positions):
            crops[place] = self._image(int(position))
        return crops

    def _image(self, position: int) -> np.ndarray:
        batch, place = self._batches[position // BATCH_ROWS], position % BATCH_ROWS
        height = self._side or batch["height"][place].as_py()
        return np.frombuffer(batch["pixels"][place].as_buffer(), np.uint8).reshape(height, -1)

    def __reduce__(self) -> tuple[type["PixelStore"], tuple[Path]]:
        """A loader's worker maps the file again rather than receiving a copy."""
        return PixelStore, (self.path,)
