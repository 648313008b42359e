"""GIT-CXR's length curriculum (section 3.5): short reports first, long ones last, and always a few of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.protocol import Draw, Perplexity
from cxr_curriculum.settings.git import LengthCurriculumSettings


def length_bins(token_counts: np.ndarray, bins: int, rng: np.random.Generator) -> np.ndarray:
    """Each example's bin, the shortest in bin 0. Sizes differ by one at most, and ties fall at random."""
    order = np.lexsort((rng.random(len(token_counts)), token_counts))
    return np.argsort(order) * bins // len(order)


def bin_weights(epoch: int, epochs: int, bins: int) -> np.ndarray:
    current = bins * epoch // epochs
    return 1 / (1 + np.abs(np.arange(bins) - current))


def weighted_draw(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Successive draws without replacement: a race of exponential clocks, each as fast as its weight."""
    return np.argsort(rng.exponential(size=len(weights)) / weights)[:size].astype(np.uint32)


def length_index(
    ids: Sequence[str], token_counts: np.ndarray, passes: int, settings: LengthCurriculumSettings, seed: int
) -> pl.DataFrame:
    """Every epoch's examples in their order: epoch, row, id, bin. As many in all as `passes` plain epochs hold."""
    rng = np.random.default_rng(seed)
    bins = length_bins(token_counts, settings.bins, rng)
    epochs = round(passes / settings.fraction)
    sizes = np.diff(np.arange(epochs + 1) * passes * len(ids) // epochs)
    rows = np.concatenate(
        [weighted_draw(bin_weights(epoch, epochs, settings.bins)[bins], size, rng) for epoch, size in enumerate(sizes)]
    )
    return pl.DataFrame(
        {
            "epoch": np.repeat(np.arange(epochs, dtype=np.uint32), sizes),
            "row": rows,
            "id": pl.Series(ids, dtype=pl.String).gather(rows),
            "bin": bins.astype(np.uint32)[rows],
        }
    )


class LengthCurriculum:
    """Reads an index from top to bottom. Batches run across the ends of epochs, so the steps are a plain run's."""

    def __init__(self, index: pl.DataFrame, batch_size: int) -> None:
        self.epochs, self.rows, self.bins = (index[column].to_numpy() for column in ("epoch", "row", "bin"))
        self.batch_size = batch_size
        self.position = 0

    def draw(self, perplexity: Perplexity) -> Draw:
        batch = slice(self.position, self.position + self.batch_size)
        self.position = batch.stop
        trace = {"length_epoch": int(self.epochs[batch.start]), "mean_bin": float(self.bins[batch].mean())}
        return Draw(self.rows[batch].astype(np.int64), trace)

    def state_dict(self) -> dict[str, Any]:
        return {"position": self.position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.position = state["position"]
