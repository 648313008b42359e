"""Finds the same picture again under another name, format, size, compression or contrast, or as its negative."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy.fft import dctn
from scipy.spatial import KDTree

SIDE = 32  # of a thumbnail, in which the noise of compression has averaged out
FREQUENCIES = 5  # each way, of the outline by which candidates are looked up
CANDIDATES, MAX_OUTLINE_DISTANCE = 3, 0.15
# JPEG at quality 20 moves an X-ray by up to 0.08. The closest different pictures of IU X-Ray, and of 2,000 phantoms,
# are over twice this limit apart.
MAX_DIFFERENCE = 0.12
CHUNK = 4096


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def find_copies(thumbnails: np.ndarray, among: np.ndarray, of: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each of the rows `among` that shows the same picture as one of the rows `of`, with that row."""
    originals = [row for row in of if not _is_plain(thumbnails[row])]
    if not originals:
        return
    tree = KDTree(np.concatenate([_outlines(thumbnails[rows]) for rows in _chunks(np.array(originals))]))
    for rows in _chunks(among):
        outlines = _outlines(thumbnails[rows])
        with_negatives = np.stack([outlines, -outlines], axis=1)
        _, nearest = tree.query(with_negatives, CANDIDATES, distance_upper_bound=MAX_OUTLINE_DISTANCE)
        for row, places in zip(rows, nearest.reshape(len(rows), -1).tolist(), strict=True):
            for original in (originals[place] for place in places if place < tree.n):
                if difference(thumbnails[row], thumbnails[original]) < MAX_DIFFERENCE:
                    yield row, original
                    break


def difference(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference at any spot, in standard deviations, once one has been given the other's contrast."""

    def left_over(source: np.ndarray, target: np.ndarray) -> float:
        matched = np.bincount(source, target) / np.bincount(source).clip(1)
        return float(np.abs(matched[source] - target).max() / target.std()) if target.std() else np.inf

    return min(left_over(first.ravel(), second.ravel()), left_over(second.ravel(), first.ravel()))


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)]


def _outlines(thumbnails: np.ndarray) -> np.ndarray:
    """The lowest frequencies but the mean, at unit length."""
    waves = dctn(thumbnails.astype(np.float32), axes=(1, 2), norm="ortho")[:, :FREQUENCIES, :FREQUENCIES]
    outlines = waves.reshape(len(waves), -1)[:, 1:]
    return outlines / np.linalg.norm(outlines, axis=1, keepdims=True).clip(1)


def _is_plain(thumbnail: np.ndarray) -> bool:
    """A blank, a ramp or a single box is a placeholder, which unrelated studies may share."""
    detail = thumbnail - thumbnail.mean(axis=0)
    detail -= detail.mean(axis=1, keepdims=True)
    return bool(np.linalg.norm(np.linalg.svd(detail, compute_uv=False)[1:]) < SIDE / 2)
