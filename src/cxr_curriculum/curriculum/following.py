"""Runs a route that follows the model: a function from a `Step` to the rows to learn from, and their weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.pacing import pacing_of
from cxr_curriculum.curriculum.protocol import Curriculum, Draw, Plain, ReportLosses
from cxr_curriculum.curriculum.settings import SCORE_INPUT, CurriculumChoice
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime import registry
from cxr_curriculum.storage import read_json

_ARRAYS = np.ndarray | np.generic


@dataclass
class Step:
    """What a route is given. A row is a position in `examples`."""

    number: int  # from 0
    batch_size: int
    examples: pl.DataFrame  # all that the run trains on
    take: Callable[[int], np.ndarray]  # so many further rows of the shuffled epochs, all of one epoch's at most
    losses: ReportLosses
    competence: float  # the pacing function's share; 1 on a route that is not `paced`
    scores: Mapping[str, np.ndarray]  # of each row, under the route's `scores`
    rng: np.random.Generator
    memory: dict[str, Any]  # numbers, text and NumPy arrays, kept from step to step and in checkpoints
    trace: dict[str, Any] = field(default_factory=dict)  # further columns of this step in trace.parquet


class Following(Curriculum):
    """Its shuffled epochs are those of the run without a curriculum, so only the route's choice differs from that."""

    chooses_by_loss = True

    def __init__(
        self, choice: CurriculumChoice, inputs: Mapping[str, Any], duration: Path | None, batch_size: int, seed: int
    ) -> None:
        examples = inputs["train"]
        self.path, self.examples, self.seed = str(choice.function), examples, seed
        self.scores = {
            name.removeprefix(SCORE_INPUT): examples["id"].replace_strict(table["id"], table["score"]).to_numpy()
            for name, table in inputs.items()
            if name.startswith(SCORE_INPUT)
        }
        self.route = partial(registry.load(self.path), **choice.settings)
        self.pacing = pacing_of(choice, read_json(duration)["steps"]) if duration else None
        self.epochs = Plain(len(examples), batch_size, seed)
        self.step = 0
        self.memory: dict[str, Any] = {}
        self._taken, self._measured = 0, 0  # rows, in the last step

    def draw(self, losses: ReportLosses) -> Draw:
        start, self._measured = self.epochs.drawn, 0

        def measured(rows: np.ndarray) -> np.ndarray:
            self._measured += len(rows)
            return losses(np.asarray(rows, np.int64))

        competence = self.pacing(self.step) if self.pacing else 1.0
        rng, size = np.random.default_rng([self.seed, 3, self.step]), self.epochs.batch_size
        step = Step(
            self.step, size, self.examples, self.epochs.take, measured, competence, self.scores, rng, self.memory
        )
        rows, weights = self._checked(self.route(step))
        self.step, self._taken = self.step + 1, self.epochs.drawn - start
        trace = {"competence": competence, "candidates": self._taken, "measured": self._measured}
        trace["mean_weight"] = 1.0 if weights is None else float(weights.mean())
        return Draw(rows, trace | step.trace, emphasis=weights)

    def expected(self) -> tuple[list[np.ndarray], list[Draw]]:
        """What the next step will measure and draw if it goes as the last did. The route is not called for this."""
        rows = self.epochs.upcoming(self._taken)
        return [rows] if self._measured else [], [Draw(rows)] if len(rows) == self.epochs.batch_size else []

    def _checked(self, answer: Any) -> tuple[np.ndarray, np.ndarray | None]:
        size, count = self.epochs.batch_size, len(self.examples)
        try:
            rows, weights = answer if isinstance(answer, tuple) else None  # type: ignore[misc]
            rows, weights = np.asarray(rows), None if weights is None else np.asarray(weights, np.float32)
        except (TypeError, ValueError):
            raise UserError(
                f"{self.path} must return `rows, weights` or `rows, None`. See docs/curricula.md."
            ) from None
        if rows.shape != (size,) or rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= count:
            raise UserError(
                f"{self.path} must return {size} rows, each a whole number from 0 to {count - 1}, and at step "
                f"{self.step} it does not. To learn from fewer, give some the weight 0."
            )
        if weights is not None and (weights.shape != (size,) or not (np.isfinite(weights) & (weights >= 0)).all()):
            raise UserError(
                f"{self.path} must return a finite weight of 0 or more for each row. At step {self.step} it does not."
            )
        for name, value in self.memory.items():
            if not (value.dtype.kind in "biuf" if isinstance(value, _ARRAYS) else isinstance(value, int | float | str)):
                raise UserError(
                    f"{self.path} keeps a {type(value).__name__} in `step.memory[{name!r}]`, which a checkpoint cannot "
                    "hold. Use a number, text, or a NumPy array of numbers."
                )
        return rows.astype(np.int64), weights

    def state_dict(self) -> dict[str, Any]:
        memory = {
            name: (value.tolist(), value.dtype.name) if isinstance(value, _ARRAYS) else (value, None)
            for name, value in self.memory.items()
        }
        return {"step": self.step, "memory": memory} | self.epochs.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.memory = {
            name: np.array(value, dtype)[()] if dtype else value for name, (value, dtype) in state["memory"].items()
        }
        self.epochs.load_state_dict(state)
