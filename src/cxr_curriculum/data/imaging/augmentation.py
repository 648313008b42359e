"""Stored images as a model sees them: changed at random in training, and framed alike every time outside it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.data.imaging.resize import centre_crop, shorter_side, squash
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.runtime.devices import send

WHITE = 255
_CHANCES = 6  # a crop's top and left, the flip, the angle, brightness and contrast
Images = Sequence[np.ndarray] | np.ndarray  # 8-bit and grey, each of any shape


def draw_chances(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """All that is random in the changes to an array of images. Drawing in pieces gives the same as drawing at once."""
    return rng.random((*shape, _CHANCES))


def framed(images: Images, settings: ImageSettings, size: int) -> np.ndarray:
    """The images outside training, as uint8 (images, size, size): whole and squashed, or their middle crops."""
    if settings.centre_crop:
        return np.stack([centre_crop(shorter_side(image, settings.side_before_crop(size)), size) for image in images])
    return np.stack([squash(image, size) for image in images])


def _crop(image: np.ndarray, place: np.ndarray, size: int) -> np.ndarray:
    top, left = (place * (np.array(image.shape) - size + 1)).astype(int)
    return image[top : top + size, left : left + size]


def augmented(images: Images, chances: np.ndarray, settings: ImageSettings, size: int, device: torch.device) -> Tensor:
    """The images in training, as uint8 (images, size, size) on `device`. Each has a row of `draw_chances`."""
    from kornia import enhance, geometry  # only a run that augments waits for this import

    changes, places, flips = settings.augment, chances[:, :2], chances[:, 2] < 0.5
    if changes.crop:
        resized = (shorter_side(image, settings.side_before_crop(size)) for image in images)
        squares = np.stack([_crop(image, place, size) for image, place in zip(resized, places, strict=True)])
    else:
        squares = framed(images, settings, size)
    if changes.flip:
        squares[flips] = squares[flips, :, ::-1]
    pixels = send(squares, device)[:, None] / WHITE
    angle, brightness, contrast = send((2 * chances[:, 3:].T - 1).astype(np.float32), device)  # each from -1 to 1
    if changes.brightness:
        pixels = enhance.adjust_brightness_accumulative(pixels, 1 + changes.brightness * brightness)
    if changes.contrast:
        pixels = enhance.adjust_contrast_with_mean_subtraction(pixels, 1 + changes.contrast * contrast)
    if changes.rotate:  # last, so that the corners stay black
        pixels = geometry.rotate(pixels, changes.rotate * angle)
    return (pixels[:, 0] * WHITE).round().to(torch.uint8)
