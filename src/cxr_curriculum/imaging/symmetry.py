"""Telling frontal from lateral by the pixels: a chest is symmetric from the front, and not from the side."""

from collections.abc import Sequence

import numpy as np

from cxr_curriculum.imaging.resize import squash
from cxr_curriculum.imaging.views import is_frontal

# Chosen on IU X-Ray's training studies.
FRONTAL_SYMMETRY = 0.6


def symmetry(pixels: np.ndarray) -> float:
    """The correlation of a thumbnail with its mirror image, from -1 to 1, without each row's mean."""
    thumbnail = squash(pixels, 32).astype(float)
    thumbnail -= thumbnail.mean(axis=1, keepdims=True)
    return float((thumbnail * thumbnail[:, ::-1]).sum() / ((thumbnail**2).sum() or 1))


def guess_views(views: Sequence[str | None], symmetries: Sequence[float]) -> list[str | None]:
    """One study's views with the unknown ones guessed, unless a frontal is known, which no guess should displace."""
    if any(map(is_frontal, views)):
        return list(views)
    guesses = ["FRONTAL" if value >= FRONTAL_SYMMETRY else "LATERAL" for value in symmetries]
    if len(views) > 1:
        # Nearly every study of several images has both views.
        guesses[int(np.argmin(symmetries))] = "LATERAL"
        guesses[int(np.argmax(symmetries))] = "FRONTAL"
    return [view or guess for view, guess in zip(views, guesses, strict=True)]
