"""Resizing and cropping of 8-bit grey images."""

import numpy as np
from PIL import Image

from cxr_curriculum.data.imaging.size import STORED_SIZE


def _resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    if pixels.shape == (height, width):
        return pixels
    return np.array(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


def shorter_side(pixels: np.ndarray, size: int = STORED_SIZE) -> np.ndarray:
    """Keeps the aspect and makes the shorter side `size`. The longer is rounded down, as CLIP does."""
    return _resized(pixels, *(size * side // min(pixels.shape) for side in pixels.shape))


def squash(pixels: np.ndarray, size: int = STORED_SIZE) -> np.ndarray:
    """The whole image in a square, whatever its aspect."""
    return _resized(pixels, size, size)


def centre_crop(pixels: np.ndarray, size: int = STORED_SIZE) -> np.ndarray:
    """The middle square. An image that is too small for it is enlarged first."""
    if min(pixels.shape) < size:
        pixels = shorter_side(pixels, size)
    top, left = ((side - size) // 2 for side in pixels.shape)
    return pixels[top : top + size, left : left + size]
