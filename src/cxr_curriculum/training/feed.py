"""This process's pieces of each batch. On a GPU a thread makes the next step's while this one runs.

The curriculum is never ahead of the model, so a checkpoint needs to know nothing of this. The next draw is only
rehearsed, and what was made for it is used if the real draw is the same.
"""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from cxr_curriculum.curriculum.protocol import Curriculum, Draw
from cxr_curriculum.training.processes import ProcessGroup
from cxr_curriculum.training.protocol import Examples, pieces

AHEAD_ON = ("cuda",)  # a CPU has no idle time to fill
MOST_AHEAD = 32  # pieces that are made ahead for measuring; more might not fit on the card


@dataclass
class MicroBatch:
    batch: Any
    rows: np.ndarray  # of the training set
    counts: bool = True
    emphasis: np.ndarray | None = None  # what each row's loss on its report is multiplied by


class BatchLoader:
    def __init__(self, examples: Examples, device: torch.device, piece_size: int, group: ProcessGroup) -> None:
        self.examples, self.device, self.piece_size, self.group = examples, device, piece_size, group
        self._made: dict[Hashable, Future[Any]] = {}
        # Each thread has its own current GPU, which is at first the machine's first.
        enter = partial(torch.cuda.set_device, device) if device.type == "cuda" else None
        self._thread = ThreadPoolExecutor(1, initializer=enter) if device.type in AHEAD_ON else None

    def to_measure(self, rows: np.ndarray) -> Iterable[Any]:
        """Batches of this process's share of `rows`, as in evaluation."""
        made = self._made.get(rows.tobytes())
        return made.result() if made else self._plain_batches(rows)

    def to_learn(self, draw: Draw, rng: np.random.Generator) -> list[MicroBatch]:
        """This process's micro-batches of a draw. `rng` moves on as if one process made the whole batch."""
        made = self._made.pop(_key(draw), None)
        for unused in self._made.values():
            unused.cancel()
        self._made.clear()
        own, moved = made.result() if made else self._training_pieces(draw, rng)
        rng.bit_generator.state = moved.bit_generator.state
        if draw.emphasis is not None:  # it is known only now, so it is no part of what was made ahead
            start = self.group.shard(len(draw.rows)).start
            for piece in own:
                piece.emphasis = draw.emphasis[start : start + len(piece.rows)] if piece.counts else None
                start += len(piece.rows)
        return own

    def look_ahead(self, curriculum: Curriculum, rng: np.random.Generator, left: int) -> None:
        """Start on what the next step may need. `left` is how many examples the budget still holds."""
        if self._thread is None or left <= 0:
            return
        asked, draws = curriculum.expected()
        most = MOST_AHEAD * self.piece_size * self.group.size
        work: dict[Hashable, Callable[[], Any]] = {
            rows.tobytes(): partial(list, self._plain_batches(rows)) for rows in asked if len(rows) <= most
        }
        for draw in (each.first(left) for each in draws):
            work[_key(draw)] = partial(self._training_pieces, draw, copy.deepcopy(rng))
        self._made = {key: self._thread.submit(make) for key, make in work.items()}

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(cancel_futures=True)

    def _plain_batches(self, rows: np.ndarray) -> Iterator[Any]:
        own = rows[self.group.shard(len(rows))]
        return (self.examples.batch(own[piece], self.device) for piece in pieces(len(own), self.piece_size))

    def _training_pieces(self, draw: Draw, rng: np.random.Generator) -> tuple[list[MicroBatch], np.random.Generator]:
        examples, count, made = self.examples, len(draw.rows), []
        own = self.group.shard(count)
        if own.start:
            examples.pass_over(draw, slice(0, own.start), rng)
        for start in range(own.start, own.stop, self.piece_size):
            piece = slice(start, min(start + self.piece_size, own.stop))
            made.append(MicroBatch(examples.training_piece(draw, piece, self.device, rng), draw.rows[piece]))
        if own.stop < count:
            examples.pass_over(draw, slice(own.stop, count), rng)
        if not made:  # it must still take part in the step, so it learns one example at no weight
            batch = examples.training_piece(draw, slice(0, 1), self.device, copy.deepcopy(rng))
            made = [MicroBatch(batch, draw.rows[:1], counts=False)]
        return made, rng


def _key(draw: Draw) -> Hashable:
    return draw.rows.tobytes(), None if draw.weights is None else draw.weights.tobytes()
