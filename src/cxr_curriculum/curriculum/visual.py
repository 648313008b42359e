"""CMCL's visual difficulties, d1 and d2. Higher is harder."""

from collections.abc import Iterator

import numpy as np
import polars as pl

BLOCK = 8192  # embeddings in memory at a time


def _unit_blocks(embeddings: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), BLOCK):
        block = embeddings[rows[start : start + BLOCK]].astype(np.float64)
        yield block / np.linalg.norm(block, axis=1, keepdims=True).clip(min=1e-12)


def distance_from_normal(embeddings: np.ndarray, rows: np.ndarray, normal_rows: np.ndarray) -> np.ndarray:
    """d1: one minus the mean cosine similarity to the normal images, as one product with their mean unit vector."""
    mean_normal = sum(block.sum(0) for block in _unit_blocks(embeddings, normal_rows)) / len(normal_rows)
    return np.concatenate([1 - block @ mean_normal for block in _unit_blocks(embeddings, rows)])


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """d2: the sum of each image's binary entropies, in nats (CMCL, Eq. 1)."""
    p = probabilities.astype(np.float64).clip(1e-15, 1 - 1e-15)
    return -(p * np.log(p) + (1 - p) * np.log(1 - p)).sum(1)


def image_rows(examples: pl.DataFrame) -> np.ndarray:
    """(examples, images of each) rows of the per-image arrays."""
    return examples["images"].explode().to_numpy().reshape(len(examples), -1).astype(np.int64)
