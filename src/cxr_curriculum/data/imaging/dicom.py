"""DICOM to 8-bit grey: decode, modality transform, window or table, invert once, scale, shutter, square pixels."""

import math
import warnings
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array
from pydicom.uid import (
    HTJ2K,
    JPEG2000,
    UID,
    ExplicitVRBigEndian,
    ExplicitVRLittleEndian,
    HTJ2KLossless,
    HTJ2KLosslessRPCL,
    ImplicitVRLittleEndian,
    JPEGExtended12Bit,
)

from cxr_curriculum.data.imaging import decoded as greyscale
from cxr_curriculum.data.imaging.decoded import Decoded, UnreadableImage, check_shape
from cxr_curriculum.data.imaging.dicom_tags import described_view, other_part, tag_values
from cxr_curriculum.data.imaging.geometry import pixel_aspect, shuttered, with_square_pixels
from cxr_curriculum.data.imaging.views import FRONTAL_VIEWS, LATERAL_VIEWS, view_code
from cxr_curriculum.data.settings import PixelRecipe

HIGH_THROUGHPUT = (HTJ2KLossless, HTJ2KLosslessRPCL, HTJ2K)
# DICOM's context group 4010, in SNOMED CT and in the older SNOMED RT. A code's meaning may be in any language.
VIEW_CODES = {
    **dict.fromkeys(("272479007", "R-40888", "R-10214"), "PA"),
    **dict.fromkeys(("399348003", "R-10206"), "AP"),
    **dict.fromkeys(("399033003", "R-10202"), "FRONTAL"),
    **dict.fromkeys(("399067008", "R-102CD", "399173006", "R-10236", "399198007", "R-10232"), "LATERAL"),
}


def read_dicom(file: BinaryIO, recipe: PixelRecipe) -> Decoded:
    with warnings.catch_warnings(action="ignore"):
        dataset = pydicom.dcmread(file, force=True)
        stored = _stored_values(dataset)
        notes: list[str] = []
        hidden = shuttered(dataset, notes)
        if stored.ndim == 3:
            notes.append("colour made grey")
            highest = int((stored if hidden is None else stored[~hidden]).max())
            pixels = greyscale.to_bytes(greyscale.used_bits_range(stored @ greyscale.LUMA, highest))
        else:
            hidden = _with_padding(hidden, stored, dataset)
            pixels = _grey_pixels(stored, hidden, dataset, recipe, notes)
        if recipe == "equalised":
            pixels = greyscale.equalise(pixels, pixels if hidden is None else pixels[~hidden])
        if hidden is not None:
            pixels[hidden] = 0
        if (aspect := pixel_aspect(dataset)) != 1:
            notes.append("pixels made square")
            pixels = with_square_pixels(pixels, aspect)
        shape = dataset.Rows, dataset.Columns
        return Decoded(pixels, shape, header_view(dataset), tuple(dict.fromkeys(notes)), other_part(dataset))


def header_view(dataset: pydicom.Dataset) -> str | None:
    """The view from ViewPosition or ViewCodeSequence, preferring frontal or lateral, else from SeriesDescription."""
    views = [view_code(str(_first(dataset, "ViewPosition") or ""))]
    for item in dataset.get("ViewCodeSequence") or ():
        views.append(VIEW_CODES.get(str(item.get("CodeValue"))) or view_code(str(item.get("CodeMeaning") or "")))
    named = min(filter(None, views), key=lambda view: view not in (*FRONTAL_VIEWS, *LATERAL_VIEWS), default=None)
    return named or described_view(str(_first(dataset, "SeriesDescription") or ""))


def _stored_values(dataset: pydicom.Dataset) -> np.ndarray:
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little_endian = dataset.original_encoding
        explicit = ExplicitVRLittleEndian if little_endian else ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else explicit
    if "PixelData" not in dataset:
        raise UnreadableImage("DICOM file is truncated or has no pixel data")
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in HIGH_THROUGHPUT and not _has_decoder(syntax):
        raise UnreadableImage(f"{_named(syntax)} is not supported: export the file uncompressed")
    check_shape(dataset.Rows, dataset.Columns)
    if (_number(dataset, "NumberOfFrames") or 1) > 1:
        raise UnreadableImage("DICOM file has several frames")
    if (
        syntax == JPEGExtended12Bit
        and dataset.BitsStored > 8
        and "pylibjpeg" not in get_decoder(syntax).available_plugins
    ):
        raise UnreadableImage(f"12-bit {_named(syntax)} needs a decoder: pip install 'cxr-curriculum[gpl-decoders]'")
    plugin = ""
    if syntax in HIGH_THROUGHPUT:
        # Pillow's OpenJPEG reads these too, but pydicom offers it only plain JPEG 2000.
        dataset.file_meta.TransferSyntaxUID, plugin = JPEG2000, "pillow"
    try:
        stored = pixel_array(dataset, index=0, decoding_plugin=plugin)
    except RuntimeError:  # each decoder has failed
        raise UnreadableImage(f"pixels in {_named(syntax)} are truncated, damaged or of an unsupported kind") from None
    return apply_color_lut(stored, dataset) if dataset.PhotometricInterpretation == "PALETTE COLOR" else stored


def _has_decoder(syntax: UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _named(syntax: UID) -> str:
    """A transfer syntax as a message names it. A value that is no valid UID is not quoted."""
    if not syntax.is_valid:
        return "an invalid transfer syntax"
    return f"transfer syntax {syntax}" + (f" ({syntax.name})" if syntax.name != syntax else "")


def _with_padding(hidden: np.ndarray | None, stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray | None:
    """Adds the pixels that only fill the rectangle (PS3.3, C.7.5.1.1.2), unless that would leave none."""
    if (value := _number(dataset, "PixelPaddingValue")) is None:
        return hidden
    limit = _number(dataset, "PixelPaddingRangeLimit")
    # Writers confuse signed and unsigned words here.
    words = np.array([value, value if limit is None else limit], int).astype(np.uint16)
    ends = words.view(np.int16) if stored.dtype.kind == "i" else words
    padding = (stored >= ends.min()) & (stored <= ends.max())
    if hidden is not None:
        padding |= hidden
    return padding if padding.any() and not padding.all() else hidden


def _grey_pixels(
    stored: np.ndarray, hidden: np.ndarray | None, dataset: pydicom.Dataset, recipe: PixelRecipe, notes: list[str]
) -> np.ndarray:
    sample = greyscale.sampled(stored)
    if hidden is not None:
        inside = stored[~hidden]
        stored, sample = stored.clip(inside.min(), inside.max()), inside[:: max(1, len(inside) // len(sample)) | 1]
    # Transform each level once rather than each pixel.
    if stored.itemsize <= 2:
        low = int(stored.min())
        levels = np.arange(low, int(stored.max()) + 1)
        places = np.subtract(stored, low, dtype=np.int32)
    else:
        levels, places = np.unique(stored, return_inverse=True)
    values = _modality_values(levels.astype(float), dataset)
    brightness = _displayed(values, dataset, notes) if recipe == "windowed" else None
    brightness = _visible(brightness, values, np.searchsorted(levels, sample), notes)
    if greyscale.is_uniform(sample):
        notes.append(greyscale.UNIFORM)  # however far its noise is stretched
    # The two tags say the same thing, so together they still invert once.
    if dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE":
        brightness = 1 - brightness
    return greyscale.to_bytes(brightness)[places]


def _visible(asked: np.ndarray | None, values: np.ndarray, sample: np.ndarray, notes: list[str]) -> np.ndarray:
    """The brightness of each level: as the file asks, unless that hides the image and a plain range does not."""
    seen = values[sample]
    inner = seen[(seen > seen.min()) & (seen < seen.max())]
    ranges = {"full range used": greyscale.full_range(values)}
    if len(inner):
        ranges["range used without its extremes"] = greyscale.full_range(values, np.quantile(inner, [0.005, 0.995]))
    first = ranges["full range used"] if asked is None else asked
    if greyscale.is_blanked(greyscale.to_bytes(first[sample]), sample):
        for remedy, brightness in ranges.items():
            if not greyscale.is_blanked(greyscale.to_bytes(brightness[sample]), sample):
                cause = "outlying values blank" if asked is None else "stored window or table blanks"
                notes.append(f"{cause} the image: {remedy}")
                return brightness
    return first


def _modality_values(stored: np.ndarray, dataset: pydicom.Dataset) -> np.ndarray:
    if table := _table(dataset, "ModalityLUTSequence"):
        return _look_up(stored, *table)
    return stored * (_number(dataset, "RescaleSlope") or 1) + (_number(dataset, "RescaleIntercept") or 0)


def _displayed(values: np.ndarray, dataset: pydicom.Dataset, notes: list[str]) -> np.ndarray | None:
    """Each value's brightness under the file's VOI table or window. None if the file has neither."""
    if table := _table(dataset, "VOILUTSequence"):
        return greyscale.used_bits_range(_look_up(values, *table), int(table[0].max()))
    centre, width = _number(dataset, "WindowCenter"), _number(dataset, "WindowWidth")
    if centre is None or width is None:
        notes.append("no window: full range used")
        return None
    function = _first(dataset, "VOILUTFunction")
    function = function if function in ("SIGMOID", "LINEAR_EXACT") else "LINEAR"
    if width <= 0 or (function == "LINEAR" and width < 1):
        notes.append("invalid window width: full range used")
        return None
    return greyscale.window(values, centre, width, str(function))


def _table(dataset: pydicom.Dataset, keyword: str) -> tuple[np.ndarray, int] | None:
    """A look-up table's entries and the value that its first entry stands for."""
    item = (dataset.get(keyword) or [None])[0]
    if item is None or not item.get("LUTDescriptor") or not item.get("LUTData"):
        return None
    length, first, _ = item.LUTDescriptor
    length = length % 2**16 or 2**16
    if not isinstance(item.LUTData, bytes):
        return np.array(item.LUTData, ndmin=1)[:length], first
    # Tables of 8 bits come with one entry a byte or one a word.
    word = ">u2" if dataset.file_meta.TransferSyntaxUID == ExplicitVRBigEndian else "<u2"
    return np.frombuffer(item.LUTData, word if len(item.LUTData) >= 2 * length else "u1", length), first


def _look_up(values: np.ndarray, entries: np.ndarray, first: int) -> np.ndarray:
    """Applies a look-up table. Implicit VR hides whether `first` is signed, so the reading nearer the values wins."""
    middle = (values.min() + values.max() - len(entries)) / 2
    if first < 0 or first >= 2**15:
        first = min(first % 2**16, first % 2**16 - 2**16, key=lambda start: abs(start - middle))
    return entries[np.clip(np.rint(values - first), 0, len(entries) - 1).astype(int)].astype(float)


def _first(dataset: pydicom.Dataset, keyword: str) -> object:
    return next(iter(tag_values(dataset, keyword)), None)


def _number(dataset: pydicom.Dataset, keyword: str) -> float | None:
    """A tag's first value. One that is empty or no number counts as absent."""
    try:
        number = float(str(_first(dataset, keyword)))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
