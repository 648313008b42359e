"""Give each training example a difficulty, by any score: a built-in one, a user's function or a user's file."""

import random
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from cxr_curriculum.curriculum.difficulty import (
    check_orders,
    checked_scores,
    scores_from_file,
    training_rows_alone,
    with_sentences,
)
from cxr_curriculum.curriculum.settings import SCORES, Score
from cxr_curriculum.data.inputs import PER_IMAGE, Inputs, contents_for
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import write_table


class Judge(BaseModel):
    """By import path, so that only a score that needs losses rests on torch and a model's code."""

    model: str
    losses: str


class ScoreDifficulty(StoredTask):
    score: Score
    options: dict[str, Any]
    judge: Judge | None = None
    held_out: Judge | None = None
    tuning: dict[str, Any] | None = None  # the training on rewards, and the import path of what draws its `rewards`
    seed: int = 0
    described: Path | None = None
    weights: Path | None = None
    piece_size: int = 1
    scores: Path

    def may_be_kept(self) -> bool:
        """A GPU does not give the very same losses twice. An edited score, though, is another experiment."""
        return bool(self.judge or self.held_out or self.tuning) and self.score in SCORES.values()

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("train",))


def _called(score: Score, examples: pl.DataFrame, needed: dict[str, Any]) -> np.ndarray:
    path = str(score.path)
    # A function that draws random numbers without a seed would retrain its runs every time.
    random.seed(seed := zlib.crc32(path.encode()))
    np.random.seed(seed)
    return checked_scores(
        registry.load(path)(with_sentences(examples), **needed, **score.settings), len(examples), path
    )


def main(task: ScoreDifficulty) -> None:
    inputs, score = Inputs.of(task.job.inputs), task.score
    examples = inputs["train"]
    if task.judge:
        losses = registry.load(task.judge.losses)
        inputs["losses"] = losses(task.judge.model, task.described, task.weights, inputs, task.piece_size)
    if task.held_out:
        losses = registry.load(task.held_out.losses)
        inputs["held_out"] = losses(task.held_out.model, inputs, task.seed, task.piece_size)
    if "history" in inputs:  # a run's trace
        inputs["history"] = np.array(inputs["history"]["history"].drop_nulls().to_list())
    if task.tuning:
        inputs["rewards"] = registry.load(task.tuning["rewards"])(task.tuning, inputs, task.seed, task.piece_size)
    needed = {need: (inputs | task.options)[need] for need in score.needs if not score.file}
    if score.file:
        ids = examples.get_column("copy_of", default=examples["id"]).alias("id")
        values = scores_from_file(ids, score.file.expanduser(), score.encoding)
    elif score in SCORES.values():
        values = _called(score, examples, needed)
    else:
        task.scores.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=task.scores.parent) as folder:
            arrays = {need: array for need, array in needed.items() if need in PER_IMAGE}
            renumbered, arrays = training_rows_alone(examples, arrays, Path(folder))
            values = _called(score, renumbered, needed | arrays)
    if score != SCORES["d0"]:
        check_orders(values, str(score.file or score.path))
    write_table(examples.select("id", score=values), task.scores)
