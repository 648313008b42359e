"""Tells a scanned form or a dose sheet from a radiograph by its pixels, for files whose header does not."""

import numpy as np
import polars as pl

PAGE_NOTE = "looks like a page of text"
# For the catalogue's images, joined with what decoding found.
PAGE_PROBLEM = pl.when(pl.col("may_be_page") & pl.col("notes").str.contains(PAGE_NOTE, literal=True)).then(
    pl.lit(f"not a radiograph: {PAGE_NOTE}")
)
GROUND_LEVELS = 12  # on either side of the commonest grey level
MIN_GROUND_SHARE = 0.6
DARK, BRIGHT = 70, 170  # a page's ground is one or the other
TILE = 8  # pixels; at the stored size, more than a line of text is high
MAX_SOLID_SHARE = 0.25


def looks_like_page(pixels: np.ndarray) -> bool:
    """Whether the image is mostly one grey level with thin marks on it. A body is one solid patch instead."""
    level = int(np.bincount(pixels.ravel()).argmax())
    marks = np.abs(pixels.astype(np.int16) - level) > GROUND_LEVELS
    if DARK < level < BRIGHT or not 0 < marks.mean() <= 1 - MIN_GROUND_SHARE:
        return False
    rows, columns = (side // TILE for side in marks.shape)
    solid = marks[: rows * TILE, : columns * TILE].reshape(rows, TILE, columns, TILE).all(axis=(1, 3))
    return bool(solid.sum() * TILE**2 < MAX_SOLID_SHARE * marks.sum())
