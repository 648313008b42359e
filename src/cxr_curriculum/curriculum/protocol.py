"""What the training loop asks of any curriculum, and the plainest one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Rows of the training set, to each report's loss per token under the model as it now stands.
ReportLosses = Callable[[np.ndarray], np.ndarray]


@dataclass
class Draw:
    rows: np.ndarray  # positions in the training set
    trace: dict[str, Any] = field(default_factory=dict)  # logged with the step; the same keys at every step
    weights: np.ndarray | None = None  # of each row, for a loss that should not feel the curriculum's choice
    emphasis: np.ndarray | None = None  # what each row's loss on its report is multiplied by

    def first(self, count: int) -> "Draw":
        weights, emphasis = (None if each is None else each[:count] for each in (self.weights, self.emphasis))
        return Draw(self.rows[:count], self.trace, weights, emphasis)


class Curriculum(ABC):
    chooses_by_loss = False  # if so, it may raise a batch's loss manyfold in a sound run

    @abstractmethod
    def draw(self, losses: ReportLosses) -> Draw:
        """The next batch. The loop trains on it before it draws again, and stops when it has seen its budget."""

    @abstractmethod
    def expected(self) -> tuple[list[np.ndarray], list[Draw]]:
        """The rows whose losses the next draw is likely to ask for, and what it may then draw. Nothing moves on."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Plain Python values that restore the curriculum exactly."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Plain(Curriculum):
    """No curriculum: shuffled epochs. Batches run across their ends, so that every curriculum takes the same steps."""

    def __init__(self, examples: int, batch_size: int, seed: int) -> None:
        self.examples, self.batch_size, self.seed = examples, min(batch_size, examples), seed
        self.drawn = 0
        self._shuffled: tuple[int, np.ndarray] | None = None

    def _order(self, epoch: int) -> np.ndarray:
        if self._shuffled is None or self._shuffled[0] != epoch:
            self._shuffled = epoch, np.random.default_rng([self.seed, epoch]).permutation(self.examples)
        return self._shuffled[1]

    def upcoming(self, count: int) -> np.ndarray:
        """The next rows, and no more than an epoch has."""
        epoch, start = divmod(self.drawn, self.examples)
        rows = self._order(epoch)[start : start + count]
        missing = min(count, self.examples) - len(rows)
        return np.concatenate([rows, self._order(epoch + 1)[:missing]]) if missing else rows.copy()

    def take(self, count: int) -> np.ndarray:
        self.drawn += len(rows := self.upcoming(count))
        return rows

    def draw(self, losses: ReportLosses) -> Draw:
        return Draw(self.take(self.batch_size))

    def expected(self) -> tuple[list[np.ndarray], list[Draw]]:
        return [], [Draw(self.upcoming(self.batch_size))]

    def state_dict(self) -> dict[str, Any]:
        return {"drawn": self.drawn}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.drawn = state["drawn"]
