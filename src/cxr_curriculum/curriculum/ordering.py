"""From difficulty scores to the index file that lists each curriculum, easiest first."""

from collections.abc import Mapping

import numpy as np
import polars as pl


def fused(scores: Mapping[str, np.ndarray], scaled: bool = True) -> np.ndarray:
    """The sum of the scores, each first scaled to [0, 1] unless `scaled` is off. A constant score adds nothing."""
    parts = [(score - score.min()) / (np.ptp(score) or 1) if scaled else score for score in scores.values()]
    return np.sum(parts, axis=0)


def index_of(ids: pl.Series, scores: Mapping[str, np.ndarray], seed: int) -> pl.DataFrame:
    """Columns curriculum, rank, id and score. Ties break by a shuffle that depends on the seed and the score's name."""
    parts = []
    for name, score in scores.items():
        shuffled = np.random.default_rng([seed, *name.encode()]).permutation(len(ids))
        order = shuffled[np.argsort(score[shuffled], kind="stable")]
        columns = {"rank": np.arange(len(ids)), "id": ids.gather(order), "score": score[order].astype(np.float64)}
        parts.append(pl.DataFrame(columns).select(pl.lit(name).alias("curriculum"), pl.all()))
    return pl.concat(parts)
