"""Batches from the easiest share of one ordering."""

import math
from typing import Any

import numpy as np

from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.curriculum.settings import Schedule

BATCHING_CANDIDATES = 4  # batches' worth of examples that Batching sorts at a time


def pool_size(share: float, examples: int, batch_size: int) -> int:
    """How many of the easiest examples a competence admits: never fewer than a batch."""
    # Rounding first keeps 0.07 × 100 from becoming 8.
    return min(examples, max(batch_size, math.ceil(round(share * examples, 6))))


class Pool:
    """Walks shuffled epochs of the ranks, and passes over those that are still too hard.

    With Batching (Xu et al. 2020), a few batches' worth are sorted by difficulty and cut into batches.
    """

    def __init__(self, examples: int, batch_size: int, schedule: Schedule, seed: int) -> None:
        self.epochs, self.schedule = Plain(examples, batch_size, seed), schedule
        self.queued: list[list[int]] = []

    def ranks(self, size: int, rng: np.random.Generator) -> list[int]:
        """One batch of ranks below `size`."""
        batch_size = self.epochs.batch_size
        is_sorted = self.schedule.batching and (size < self.epochs.examples or not self.schedule.batching_ends)
        batches = min(BATCHING_CANDIDATES, size // batch_size) if is_sorted else 1
        if self.schedule.replacement:
            candidates = np.sort(rng.choice(size, batches * batch_size, replace=False))
            return candidates.reshape(batches, batch_size)[rng.integers(batches)].tolist()
        # A user's pacing function may shrink the pool.
        self.queued = [batch for batch in self.queued if max(batch) < size]
        if not self.queued:
            candidates = np.sort(self._walk(size, batches * batch_size))
            self.queued = rng.permutation(candidates.reshape(batches, batch_size)).tolist()
        return self.queued.pop()

    def _walk(self, size: int, count: int) -> np.ndarray:
        found: dict[int, None] = {}  # an epoch's end may bring a rank again, which is then passed over
        while missing := count - len(found):
            ahead = self.epochs.upcoming(math.ceil(missing * self.epochs.examples / size))
            places = np.flatnonzero(ahead < size)[:missing]
            self.epochs.take(places[-1] + 1 if len(places) == missing else len(ahead))
            found |= dict.fromkeys(ahead[places].tolist())
        return np.array(list(found))

    def state_dict(self) -> dict[str, Any]:
        return {"queued": list(self.queued)} | self.epochs.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.queued = list(state["queued"])
        self.epochs.load_state_dict(state)
