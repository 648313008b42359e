"""Arrays on disk that are filled row by row, and whose filling carries on after a kill."""

import os
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.format import open_memmap

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.checkpoints import tell_damaged, writing
from cxr_curriculum.runtime.migrations.unfinished import features_look_whole
from cxr_curriculum.storage import read_json, write_json

SAVE_SECONDS = 30.0


def _checksum(path: Path, rows: Sequence[int], expected: int | None) -> int | None:
    """None if it is not as expected."""
    with suppress(ValueError, TokenError):  # from a damaged header, or a file that is cut short
        array = open_memmap(path, "r")
        found = sum(zlib.crc32(array[row].tobytes(), row) for row in rows)
        if found == expected or (expected is None and features_look_whole(array, rows)):
            return found
    return None


class RowFiles:
    """.npy files of `count` rows in one folder. They are filled in `order`, of which the first `done` are there."""

    def __init__(self, paths: Sequence[Path], count: int, order: Iterable[int]) -> None:
        self.paths, self.count, self.progress = paths, count, paths[0].with_name("progress.json")
        self.done, self.checksums, self.saved = 0, [0] * len(paths), time.monotonic()
        if self.progress.exists() and all(map(Path.exists, paths)) and (damaged := self._resume(order)):
            tell_damaged(damaged)
        if not self.done:
            self.progress.unlink(missing_ok=True)

    def _resume(self, order: Iterable[int]) -> Path | None:
        """Take over the saved progress, or give the damaged file that prevents that."""
        try:
            saved = read_json(self.progress)
        except UserError:
            return self.progress
        rows = range(self.count) if saved["images"] == self.count else list(islice(order, saved["images"]))
        checksums = []
        for path, expected in zip(self.paths, saved.get("checksums", [None] * len(self.paths)), strict=True):
            if (checksum := _checksum(path, rows, expected)) is None:
                return path
            checksums.append(checksum)
        self.done, self.checksums = len(rows), checksums
        return None

    def write(self, rows: Sequence[int], *values: np.ndarray) -> None:
        """Write these rows of each file. Not through a memory map, where a full disk would crash the process."""
        is_due = self.done + len(rows) == self.count or time.monotonic() - self.saved >= SAVE_SECONDS
        for number, (path, batch) in enumerate(zip(self.paths, values, strict=True)):
            with writing(path):
                if not self.done:
                    open_memmap(path, "w+", batch.dtype, (self.count, *batch.shape[1:]))
                with path.open("rb+") as file:
                    start = file.seek(0, os.SEEK_END) - self.count * batch[0].nbytes
                    for row, value in zip(rows, batch, strict=True):
                        file.seek(start + row * value.nbytes)
                        file.write(content := value.tobytes())
                        self.checksums[number] += zlib.crc32(content, row)
                    if is_due:
                        file.flush()
                        os.fsync(file.fileno())
        self.done += len(rows)
        if is_due:
            with writing(self.progress):
                write_json({"images": self.done, "checksums": self.checksums}, self.progress)
            self.saved = time.monotonic()
