"""What the training loop asks of any curriculum."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

# Rows of the training set, to the sum of their reports' perplexities under the model as it now stands.
Perplexity = Callable[[np.ndarray], float]


@dataclass
class Draw:
    rows: np.ndarray  # positions in the training set
    trace: dict[str, Any] = field(default_factory=dict)  # logged with the step; the same keys at every step
    weights: np.ndarray | None = None  # of each row, for a loss that should not feel the curriculum's choice

    def first(self, count: int) -> "Draw":
        return Draw(self.rows[:count], self.trace, None if self.weights is None else self.weights[:count])


class Curriculum(Protocol):
    def draw(self, perplexity: Perplexity) -> Draw:
        """The next batch. The loop trains on it before it draws again, and stops when it has seen its budget."""
        ...

    def state_dict(self) -> dict[str, Any]:
        """Plain Python values that restore the curriculum exactly."""
        ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
