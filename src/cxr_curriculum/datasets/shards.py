"""Decodes a shard's images. A file that cannot be decoded becomes a row that says why, and never stops the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from cxr_curriculum.datasets.archives import members
from cxr_curriculum.imaging.decode import image_bytes
from cxr_curriculum.imaging.decoded import Decoded, UnreadableImage
from cxr_curriculum.imaging.isolation import IsolatedDecoder
from cxr_curriculum.imaging.resize import STORED_SIZE
from cxr_curriculum.settings.datasets import PixelRecipe

Source = tuple[str, str, str | None]  # image id, path, and its name inside that path if it is an archive


def decode_shard(root: Path, sources: Sequence[Source], recipe: PixelRecipe) -> Iterator[dict[str, Any]]:
    """Rows for `pixel_files.write_shard`, one a source."""
    with closing(IsolatedDecoder(recipe, STORED_SIZE)) as decoder:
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
        "notes": "; ".join(decoded.notes) or None,
        "stored_height": len(decoded.pixels),
        "pixels": decoded.pixels.tobytes(),
    }
