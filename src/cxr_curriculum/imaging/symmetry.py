"""The left-right symmetry of a whole image, which the shards record."""

import numpy as np

from cxr_curriculum.imaging.resize import squash


def symmetry(pixels: np.ndarray) -> float:
    """The correlation of a thumbnail with its mirror image, from -1 to 1, without each row's mean."""
    thumbnail = squash(pixels, 32).astype(float)
    thumbnail -= thumbnail.mean(axis=1, keepdims=True)
    return float((thumbnail * thumbnail[:, ::-1]).sum() / ((thumbnail**2).sum() or 1))
