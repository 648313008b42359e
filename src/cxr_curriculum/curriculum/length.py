"""GIT-CXR's length curriculum (section 3.5): short reports first, long ones last, and always a few of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.protocol import Curriculum, Draw, ReportLosses
from cxr_curriculum.curriculum.settings import LengthCurriculumSettings


def length_bins(lengths: np.ndarray, bins: int, rng: np.random.Generator) -> np.ndarray:
    """Each example's bin, the shortest in bin 0. Sizes differ by one at most, and ties fall at random."""
    order = np.lexsort((rng.random(len(lengths)), lengths))
    return np.argsort(order) * bins // len(order)


def bin_weights(epoch: int, epochs: int, bins: int) -> np.ndarray:
    current = bins * epoch // epochs
    return 1 / (1 + np.abs(np.arange(bins) - current))


def weighted_draw(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Successive draws without replacement: a race of exponential clocks, each as fast as its weight."""
    return np.argsort(rng.exponential(size=len(weights)) / weights)[:size].astype(np.uint32)


def inclusion_probabilities(weights: np.ndarray, counts: np.ndarray, size: int) -> np.ndarray:
    """The chance that `weighted_draw` takes an example, for groups of `counts` examples with these `weights`.

    The race is taken to end at the time by which `size` clocks are expected to have rung. The error falls as 1 / size.
    """
    from scipy.optimize import brentq  # every training imports this module, and none needs the solver

    if size >= counts.sum():
        return np.ones(len(weights))
    latest = np.log(2 * counts.sum()) / weights.min()  # half an example is expected to be left
    end = brentq(lambda time: counts @ -np.expm1(-weights * time) - size, 0, latest)
    return -np.expm1(-weights * end)


def length_index(
    ids: Sequence[str], lengths: np.ndarray, passes: int, settings: LengthCurriculumSettings, seed: int
) -> pl.DataFrame:
    """Every epoch's examples in their order: epoch, row, id, bin, weight. As many in all as `passes` plain epochs hold.

    `weight` is an example's chance in an even draw over its chance in this one.
    """
    rng = np.random.default_rng(seed)
    bins = length_bins(lengths, settings.bins, rng)
    counts = np.bincount(bins, minlength=settings.bins)
    epochs = round(passes / settings.fraction)
    sizes = np.diff(np.arange(epochs + 1) * passes * len(ids) // epochs)
    weights = [bin_weights(epoch, epochs, settings.bins) for epoch in range(epochs)]
    rows = np.concatenate([weighted_draw(each[bins], size, rng) for each, size in zip(weights, sizes, strict=True)])
    chances = np.array([inclusion_probabilities(each, counts, size) for each, size in zip(weights, sizes, strict=True)])
    epoch = np.repeat(np.arange(epochs, dtype=np.uint32), sizes)
    return pl.DataFrame(
        {
            "epoch": epoch,
            "row": rows,
            "id": pl.Series(ids, dtype=pl.String).gather(rows),
            "bin": bins.astype(np.uint32)[rows],
            "weight": (sizes[epoch] / len(ids) / chances[epoch, bins[rows]]).astype(np.float32),
        }
    )


class LengthCurriculum(Curriculum):
    """Reads an index from top to bottom. Batches run across the ends of epochs, so the steps are a plain run's."""

    def __init__(self, index: pl.DataFrame, batch_size: int, reweighted: bool = False) -> None:
        self.epochs, self.rows, self.bins = (index[column].to_numpy() for column in ("epoch", "row", "bin"))
        self.weights = index["weight"].to_numpy() if reweighted else None
        self.batch_size = batch_size
        self.position = 0

    def draw(self, losses: ReportLosses) -> Draw:
        draw = self._upcoming()
        self.position += self.batch_size
        return draw

    def expected(self) -> tuple[list[np.ndarray], list[Draw]]:
        return [], [self._upcoming()]

    def _upcoming(self) -> Draw:
        batch = slice(self.position, self.position + self.batch_size)
        trace = {"length_epoch": int(self.epochs[batch.start]), "mean_bin": float(self.bins[batch].mean())}
        return Draw(self.rows[batch].astype(np.int64), trace, None if self.weights is None else self.weights[batch])

    def state_dict(self) -> dict[str, Any]:
        return {"position": self.position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.position = state["position"]
