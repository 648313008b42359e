"""No curriculum: one shuffled pass over the training set after another."""

from typing import Any

import numpy as np

from cxr_curriculum.curriculum.protocol import Draw, Perplexity


class Plain:
    """Batches run across the ends of epochs, so that all are full and every curriculum takes the same steps."""

    def __init__(self, examples: int, batch_size: int, seed: int) -> None:
        self.examples, self.batch_size, self.seed = examples, min(batch_size, examples), seed
        self.drawn = 0
        self._shuffled: tuple[int, np.ndarray] | None = None

    def _order(self, epoch: int) -> np.ndarray:
        if self._shuffled is None or self._shuffled[0] != epoch:
            self._shuffled = epoch, np.random.default_rng([self.seed, epoch]).permutation(self.examples)
        return self._shuffled[1]

    def draw(self, perplexity: Perplexity) -> Draw:
        epoch, start = divmod(self.drawn, self.examples)
        rows = self._order(epoch)[start : start + self.batch_size]
        if missing := self.batch_size - len(rows):
            rows = np.concatenate([rows, self._order(epoch + 1)[:missing]])
        self.drawn += self.batch_size
        return Draw(rows)

    def state_dict(self) -> dict[str, Any]:
        return {"drawn": self.drawn}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.drawn = state["drawn"]
