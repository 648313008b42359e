"""From difficulty scores to the index file that lists each curriculum in order, and from that file to batches."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.following import Following
from cxr_curriculum.curriculum.length import LengthCurriculum
from cxr_curriculum.curriculum.protocol import Curriculum, Plain
from cxr_curriculum.curriculum.routes import CompetenceCurriculum, orderings_of
from cxr_curriculum.curriculum.settings import CurriculumChoice
from cxr_curriculum.storage import read_json, read_table


def fused(scores: Mapping[str, np.ndarray], scaled: bool = True) -> np.ndarray:
    """The sum of the scores, each first scaled to [0, 1] unless `scaled` is off. A constant score adds nothing."""
    parts = [(score - score.min()) / (np.ptp(score) or 1) if scaled else score for score in scores.values()]
    return np.sum(parts, axis=0)


def index_of(ids: pl.Series, scores: Mapping[str, np.ndarray], seed: int, reverse: bool = False) -> pl.DataFrame:
    """Columns curriculum, rank, id and score. Ties break by a shuffle that depends on the seed and the score's name."""
    parts = []
    for name, score in scores.items():
        shuffled = np.random.default_rng([seed, *name.encode()]).permutation(len(ids))
        order = shuffled[np.argsort(score[shuffled], kind="stable")][:: -1 if reverse else 1]
        columns = {"rank": np.arange(len(ids)), "id": ids.gather(order), "score": score[order].astype(np.float64)}
        parts.append(pl.DataFrame(columns).select(pl.lit(name).alias("curriculum"), pl.all()))
    return pl.concat(parts)


def curriculum_of(
    choice: CurriculumChoice,
    inputs: Mapping[str, Any],
    index: Path | None,
    duration: Path | None,
    batch_size: int,
    seed: int,
) -> Curriculum:
    """A training's curriculum: CMCL's given an index file and a duration, the length curriculum given an index."""
    if choice.function:
        return Following(choice, inputs, duration, batch_size, seed)
    ids = inputs["train"]["id"].to_list()
    if index is None:
        return Plain(len(ids), batch_size, seed)
    if duration is None:
        return LengthCurriculum(read_table(index, ["epoch", "row", "bin", "weight"]), batch_size, choice.reweighted)
    orderings, steps = orderings_of(read_table(index), ids), read_json(duration)["steps"]
    return CompetenceCurriculum(orderings, choice, steps, batch_size, seed)
