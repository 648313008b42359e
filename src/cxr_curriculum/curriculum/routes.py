"""CMCL's Algorithms 1 and 2, with the random and sequential routes of its ablation, and our fair route."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.pacing import pacing_of
from cxr_curriculum.curriculum.pools import Pool, pool_size
from cxr_curriculum.curriculum.protocol import Curriculum, Draw, Plain, ReportLosses
from cxr_curriculum.curriculum.settings import CurriculumChoice


@dataclass(frozen=True)
class Turns:
    """How a route's orderings take turns: by their next batches' perplexities, unless it has a `rota`."""

    rota: Callable[[int, int, np.random.Generator], int] | None = None  # of the step and the number of orderings
    rounds: float = math.inf  # each of n orderings gets one of any `rounds` × n steps in a row
    shared_clock: bool = False


def _in_turn(step: int, count: int, rng: np.random.Generator) -> int:
    return step % count


TURNS = {
    "single": Turns(_in_turn),
    "fuse": Turns(_in_turn),
    "sequential": Turns(_in_turn),
    "random": Turns(lambda step, count, rng: int(rng.integers(count))),
    "dynamic": Turns(),
    "fair": Turns(rounds=2, shared_clock=True),
}


def batch_perplexity(losses: np.ndarray) -> float:
    """The sum of the reports' own perplexities (CMCL, section 5.2)."""
    with np.errstate(over="ignore"):  # the loop stops a run that has come to this
        return float(np.exp(losses).sum())


def orderings_of(index: pl.DataFrame, ids: Sequence[str]) -> dict[str, np.ndarray]:
    """Each curriculum of an index file as positions in `ids`, easiest first."""
    rows = index.with_columns(row=pl.col("id").replace_strict(ids, range(len(ids)), return_dtype=pl.Int64))
    return {
        str(name): group.sort("rank")["row"].to_numpy()
        for (name,), group in rows.group_by("curriculum", maintain_order=True)
    }


class CompetenceCurriculum(Curriculum):
    """Each ordering has its own clock, which advances only when the model trains on it.

    One that has reached full competence has no order left to give. It draws the shuffled epochs of the run without a
    curriculum.
    """

    def __init__(
        self,
        orderings: Mapping[str, np.ndarray],
        choice: CurriculumChoice,
        duration: int,
        batch_size: int,
        seed: int,
    ) -> None:
        self.orderings, self.turns, self.pacing = dict(orderings), TURNS[choice.route], pacing_of(choice, duration)
        examples, schedule = len(next(iter(orderings.values()))), choice.schedule
        self.shared_clock = self.turns.shared_clock or schedule.shared_clock
        self.ends = not schedule.replacement and (schedule.batching_ends or not schedule.batching)
        self.rng, self.epochs = np.random.default_rng(seed), Plain(examples, batch_size, seed)
        seeds = np.random.default_rng([seed, 4]).integers(2**32, size=len(orderings)).tolist()
        self.pools = {
            name: Pool(examples, batch_size, schedule, own) for name, own in zip(orderings, seeds, strict=True)
        }
        self.clocks = dict.fromkeys(orderings, 0)
        # Staggered, so that no two curricula ever fall due at the same step.
        self.last_turns = {name: place - len(orderings) for place, name in enumerate(orderings)}
        self.waiting: dict[str, list[int]] = {}  # the dynamic route's next batch of each ordering
        self.perplexities: dict[str, float] = {}

    def draw(self, losses: ReportLosses) -> Draw:
        names, step = list(self.orderings), self.step
        if not self.turns.rota and not all(map(self._is_over, names)):
            # At first this fills all four (lines 3 to 6); later only the one just trained on (lines 11 and 12).
            for name in names:
                if name not in self.waiting:
                    self.waiting[name] = self._sample(name)
                    self.perplexities[name] = batch_perplexity(losses(np.array(self.waiting[name])))
        perplexities = {f"perplexity_{name}": self.perplexities[name] for name in names if name in self.waiting}
        if ready := [name for name in names if name in self.waiting]:
            overdue = [name for name in ready if step - self.last_turns[name] >= self.turns.rounds * len(names)]
            rows = self.waiting.pop(chosen := max(overdue or ready, key=self.perplexities.__getitem__))
        else:  # the dynamic route comes here once all its pools are the same, with nothing left to choose
            rows = self._sample(chosen := names[(self.turns.rota or _in_turn)(step, len(names), self.rng)])
        trace = {"curriculum": chosen, "competence": self._competence(chosen), "pool": self._size(chosen)}
        self.clocks[chosen] += 1
        self.last_turns[chosen] = step
        unmeasured = {} if self.turns.rota else {f"perplexity_{name}": None for name in names}
        return Draw(np.array(rows), trace | unmeasured | perplexities)

    @property
    def step(self) -> int:
        return sum(self.clocks.values())

    def expected(self) -> tuple[list[np.ndarray], list[Draw]]:
        """The dynamic route measures one new batch, and takes either that or the hardest of those that wait.

        Answering with the highest and the lowest loss finds both.
        """
        asked: list[np.ndarray] = []
        before, draws = self.state_dict(), []

        def answer(loss: float, rows: np.ndarray) -> np.ndarray:
            asked.append(rows)
            return np.full(len(rows), loss)

        for loss in (math.inf, -math.inf):
            draws.append(self.draw(partial(answer, loss)))
            self.load_state_dict(before)
            if not asked:
                break
        return asked, draws

    def _competence(self, name: str) -> float:
        return self.pacing(self.step if self.shared_clock else self.clocks[name])

    def _size(self, name: str) -> int:
        return pool_size(self._competence(name), self.epochs.examples, self.epochs.batch_size)

    def _is_over(self, name: str) -> bool:
        return self.ends and self._size(name) == self.epochs.examples

    def _sample(self, name: str) -> list[int]:
        if self._is_over(name):
            return self.epochs.take(self.epochs.batch_size).tolist()
        return self.orderings[name][self.pools[name].ranks(self._size(name), self.rng)].tolist()

    def state_dict(self) -> dict[str, Any]:
        return self.epochs.state_dict() | {
            "rng": self.rng.bit_generator.state,
            "clocks": dict(self.clocks),
            "last_turns": dict(self.last_turns),
            "waiting": dict(self.waiting),
            "perplexities": dict(self.perplexities),
            "pools": {name: pool.state_dict() for name, pool in self.pools.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        state = {"drawn": 0, "pools": {}, **state}  # which the checkpoints of earlier releases lack
        self.rng.bit_generator.state = state["rng"]
        self.clocks, self.waiting = dict(state["clocks"]), dict(state["waiting"])
        self.last_turns, self.perplexities = dict(state["last_turns"]), dict(state["perplexities"])
        self.epochs.load_state_dict(state)
        for name, saved in state["pools"].items():
            self.pools[name].load_state_dict(saved)
