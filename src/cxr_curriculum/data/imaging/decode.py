"""Any supported image file to 8-bit grey. The content tells the format, since DICOM files often have no extension."""

import io
from dataclasses import replace
from pathlib import Path

from cxr_curriculum.data.imaging import decoded as greyscale
from cxr_curriculum.data.imaging.decoded import MAX_IMAGE_BYTES, Decoded, UnreadableImage
from cxr_curriculum.data.imaging.raster import read_raster
from cxr_curriculum.data.imaging.resize import shorter_side
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.settings import PixelRecipe

SIGNATURE_BYTES = 132
RASTER_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n")
# Old exports lack the preamble and start at once with a tag of group 2 or 8.
BARE_DICOM_SIGNATURES = (b"\x02\x00", b"\x08\x00")


def is_dicom(content: bytes) -> bool:
    """Whether a file's first SIGNATURE_BYTES are those of DICOM."""
    return content[128:132] == b"DICM" or content.startswith(BARE_DICOM_SIGNATURES)


def read_image(path: Path, recipe: PixelRecipe = "windowed", size: int | None = None) -> Decoded:
    """The image at its own size or, exactly as ingest stores it, with its shorter side at `size`."""
    try:
        return decode_image(image_bytes(path), recipe, size)
    except UnreadableImage as error:
        raise UnreadableImage(error.reason, path) from None


def image_bytes(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise UnreadableImage("image file is missing")
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise UnreadableImage(f"image file is larger than {MAX_IMAGE_BYTES // 2**20} MB")
        return path.read_bytes()
    except PermissionError:
        raise UnreadableImage("no permission to read the image file") from None


def decode_image(content: bytes, recipe: PixelRecipe = "windowed", size: int | None = None) -> Decoded:
    try:
        if not content:
            raise UnreadableImage("image file is empty")
        if is_dicom(content):
            from cxr_curriculum.data.imaging.dicom import read_dicom

            decoded = read_dicom(io.BytesIO(content), recipe)
        elif content.startswith(RASTER_SIGNATURES):
            decoded = read_raster(io.BytesIO(content), size)
        else:
            raise UnreadableImage("file is not DICOM, JPEG or PNG")
    except (UnreadableImage, MemoryError, ImportError):
        raise
    except Exception:
        # Decoders raise all kinds of errors on damaged files, and their messages can quote the header.
        raise UnreadableImage("image file is truncated or damaged") from None
    pixels = shorter_side(decoded.pixels, size) if size else decoded.pixels
    # Judged at the stored size, where noise has averaged out.
    small = pixels if min(pixels.shape) <= STORED_SIZE else shorter_side(pixels)
    uniform = greyscale.UNIFORM not in decoded.notes and greyscale.is_uniform(greyscale.sampled(small))
    return replace(decoded, pixels=pixels, notes=(*decoded.notes, greyscale.UNIFORM) if uniform else decoded.notes)
