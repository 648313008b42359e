"""What decoding gives, how it fails and its limits, and the maps from stored values to 8 bits."""

from dataclasses import dataclass

import numpy as np

from cxr_curriculum.errors import UserError

# A large chest radiograph has 18 million pixels and takes 40 MB.
MAX_PIXELS = 80_000_000
MAX_ASPECT = 16
MAX_IMAGE_BYTES = 512 * 2**20


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray  # uint8, rows by columns, bone bright
    shape: tuple[int, int]  # rows and columns in the file
    view: str | None = None  # from a DICOM header
    notes: tuple[str, ...] = ()  # departures from what the file asked for
    other_part: str | None = None  # why a DICOM header shows it to be no image of the chest


class UnreadableImage(UserError):
    """`reason` names no file and quotes nothing from one, so that it can be counted and logged."""

    def __init__(self, reason: str, name: object = "The image") -> None:
        super().__init__(f"{name}: {reason}. Give a whole DICOM, JPEG or PNG file that holds one radiograph.")
        self.reason = reason


def check_shape(rows: int, columns: int) -> None:
    """Refuses an image that is too large or too narrow. Call it with the header's size, before decoding."""
    if rows * columns > MAX_PIXELS:
        raise UnreadableImage(f"image has more than {MAX_PIXELS:,} pixels")
    if max(rows, columns) > MAX_ASPECT * min(rows, columns):
        raise UnreadableImage(f"image has one side more than {MAX_ASPECT} times the other")


# An image shows next to nothing if this share of its pixels lies within a band of so many levels.
NEARLY_ALL, BAND = 0.95, 16
UNIFORM = "image is nearly uniform"
LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def full_range(values: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """The least of `among`, which is all the values unless given, becomes 0 and the greatest 1."""
    among = values if among is None else among
    low, high = float(among.min()), float(among.max())
    return np.clip((values - low) / ((high - low) or 1), 0, 1)


def used_bits_range(values: np.ndarray, highest: int) -> np.ndarray:
    """Scale by the bits that `highest` needs, at least 8: files often declare 16 bits and use 10 or 12."""
    return np.minimum(values / (2 ** max(8, highest.bit_length()) - 1), 1)


def window(values: np.ndarray, centre: float, width: float, function: str = "LINEAR") -> np.ndarray:
    """The three window functions of DICOM PS3.3, C.11.2.1."""
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR":
        centre, width = centre - 0.5, width - 1
    if width == 0:
        return (values > centre).astype(float)
    return np.clip((values - centre) / width + 0.5, 0, 1)


def to_bytes(brightness: np.ndarray) -> np.ndarray:
    return np.rint(brightness * 255).astype(np.uint8)


def equalise(pixels: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Equalisation by the histogram of `counted`, whose darkest level becomes 0 and whose brightest 255."""
    at_or_below = np.bincount(counted.ravel(), minlength=256).cumsum()
    return to_bytes(full_range(np.maximum(at_or_below, at_or_below[counted.min()])))[pixels]


def sampled(pixels: np.ndarray) -> np.ndarray:
    """Enough of the pixels, evenly spread, to judge the histogram by."""
    step = max(1, min(pixels.shape) // 100) | 1
    return pixels[::step, ::step].ravel()


def is_uniform(sample: np.ndarray) -> bool:
    ordered = np.sort(sample, kind="stable").astype(float)
    span = int(np.ceil(NEARLY_ALL * len(ordered))) - 1
    return bool((ordered[span:] - ordered[: len(ordered) - span]).min() < BAND)


def is_blanked(shown: np.ndarray, stored: np.ndarray) -> bool:
    """True if 8-bit pixels are uniform, or only black and white although many levels are stored."""
    extreme = ((shown <= BAND) | (shown >= 255 - BAND)).mean() >= NEARLY_ALL
    return is_uniform(shown) or bool(extreme and len(np.unique(stored)) > 2 * BAND)
