"""JPEG and PNG to 8-bit grey."""

import warnings
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from cxr_curriculum.data.imaging import decoded as greyscale
from cxr_curriculum.data.imaging.decoded import MAX_PIXELS, Decoded, UnreadableImage, check_shape

# Of a 16-bit PNG with several channels Pillow keeps the high bytes. Unpacked in these ways, it gives the low ones.
LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L", "LA;16B": "RGBA"}


def read_raster(file: BinaryIO, at_least: int | None) -> Decoded:
    """Decodes a JPEG or PNG. With `at_least`, a JPEG may be shrunk by 2, 4 or 8, to no side shorter than that."""
    with warnings.catch_warnings(action="ignore"):
        try:
            image = Image.open(file, formats=("JPEG", "PNG"))
        except Image.DecompressionBombError:
            raise UnreadableImage(f"image has more than {MAX_PIXELS:,} pixels") from None
        shape = image.height, image.width
        check_shape(*shape)
        if at_least:
            image.draft("L", (at_least, at_least))
        upright = image.height > image.width
        layout = image.tile[0].args if image.format == "PNG" else None
        ImageOps.exif_transpose(image, in_place=True)
        if upright != (image.height > image.width):
            shape = shape[1], shape[0]
        if layout in LOW_BYTES:
            stored = _deep_grey(np.asarray(image), file, layout)
        elif image.mode.startswith("I"):
            # Pillow's own conversion clips 16-bit values to white.
            stored = np.asarray(image)
        else:
            return Decoded(np.array(image if image.mode == "L" else image.convert("L")), shape)
    brightest = highest = int(stored.max())
    notes = []
    # A marker burnt in at the file's full depth must not leave the rest dark.
    if (most := int(np.quantile(stored[::4, ::4], 0.99))) < brightest / 8 and stored.size > 100:
        highest = most
        notes.append("a few very bright pixels clipped")
    levels = greyscale.to_bytes(greyscale.used_bits_range(np.arange(brightest + 1), highest))
    if highest < 2**15:
        notes.append(f"16-bit file scaled as {max(8, highest.bit_length())}-bit")
    return Decoded(levels[stored], shape, notes=tuple(notes))


def _deep_grey(high: np.ndarray, file: BinaryIO, layout: str) -> np.ndarray:
    image = Image.open(file, formats=("PNG",))
    image.tile = [image.tile[0]._replace(args=LOW_BYTES[layout])]
    ImageOps.exif_transpose(image, in_place=True)
    low = np.asarray(image)
    if layout == "LA;16B":
        return high[..., 0].astype(np.uint16) << 8 | low[..., 1]
    return np.rint((high[..., :3].astype(np.uint16) << 8 | low[..., :3]) @ greyscale.LUMA).astype(np.uint16)
