"""Decodes a shard's images. A file that cannot be decoded becomes a row that says why, and never stops the rest."""

import multiprocessing
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from cxr_curriculum.datasets.archives import members
from cxr_curriculum.imaging.decode import decode_image, image_bytes, is_dicom
from cxr_curriculum.imaging.decoded import UnreadableImage
from cxr_curriculum.imaging.resize import STORED_SIZE
from cxr_curriculum.imaging.symmetry import symmetry
from cxr_curriculum.settings.datasets import PixelRecipe

Source = tuple[str, str, str | None]  # image id, path, and its name inside that path if it is an archive


def decode_shard(root: Path, sources: Sequence[Source], recipe: PixelRecipe) -> Iterator[dict[str, Any]]:
    """Rows for `pixel_files.write_shard`, one a source."""
    with closing(_Decoder(recipe)) as decoder:
        for image, content in source_contents(root, sources):
            yield {"image_id": image, **({"problem": content} if isinstance(content, str) else decoder.row(content))}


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


def _row(content: bytes, recipe: PixelRecipe) -> dict[str, Any]:
    try:
        decoded = decode_image(content, recipe, STORED_SIZE)
    except UnreadableImage as error:
        return {"problem": error.reason}
    return {
        "height": decoded.shape[0],
        "width": decoded.shape[1],
        "header_view": decoded.view,
        "symmetry": symmetry(decoded.pixels),
        "notes": "; ".join(decoded.notes) or None,
        "stored_height": len(decoded.pixels),
        "pixels": decoded.pixels.tobytes(),
    }


def _silence_errors() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


class _Decoder:
    """Gives DICOM to a process of its own, because GDCM aborts the process on some damaged files."""

    def __init__(self, recipe: PixelRecipe) -> None:
        self.recipe = recipe
        self.worker: ProcessPoolExecutor | None = None

    def row(self, content: bytes) -> dict[str, Any]:
        if not is_dicom(content):
            return _row(content, self.recipe)
        if self.worker is None:
            self.worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _silence_errors)
            self.worker.submit(int).result()  # a worker that cannot start is no fault of the image
        try:
            return self.worker.submit(_row, content, self.recipe).result()
        except BrokenExecutor:
            self.close()
            return {"problem": "image file crashed the decoder"}

    def close(self) -> None:
        if self.worker is not None:
            self.worker.shutdown()
            self.worker = None
