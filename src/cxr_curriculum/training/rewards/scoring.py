"""The rewards of groups of reports. Each distinct pair of reference and report is scored once."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import torch

from cxr_curriculum.evaluation.selection import report_scores
from cxr_curriculum.runtime.registry import load
from cxr_curriculum.training.rewards.reward import Reward

REMEMBERED = 100_000  # pairs, for each reward
SAME = 1e-9  # rewards that differ by less than this share of their size differ by rounding alone
Pair = tuple[str, str]


def group_mean(rewards: np.ndarray) -> np.ndarray:
    """Over the last axis, which is kept. NaN, an undefined reward, is left out."""
    return np.nansum(rewards, -1, keepdims=True) / np.maximum(1, np.isfinite(rewards).sum(-1, keepdims=True))


def group_spread(rewards: np.ndarray) -> np.ndarray:
    """The standard deviation, likewise."""
    mean = group_mean(rewards)
    spread = np.sqrt(group_mean((rewards - mean) ** 2))
    return np.where(spread > SAME * np.abs(mean), spread, 0)


def _function_of(reward: Reward, training: pl.Series) -> Callable[[list[str], list[str]], Any]:
    if reward.checked:
        return partial(report_scores, reward.scorer)
    found, options = load(reward.scorer.path), reward.scorer.options
    return found(training, **options) if isinstance(found, type) else partial(found, **options)


class _Remembering:
    def __init__(self, reward: Reward, training: pl.Series) -> None:
        self.function, self.batched = _function_of(reward, training), reward.batched
        self.known: dict[Pair, float] = {}

    def __call__(self, pairs: Sequence[Pair]) -> list[float]:
        if self.batched or len(self.known) > REMEMBERED:
            self.known.clear()
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self.known]:
            scores = self.function([reference for reference, _ in new], [report for _, report in new])
            self.known.update(zip(new, scores, strict=True))
        return [self.known[pair] for pair in pairs]


class Rewards:
    """`training` holds the training split's references, which are all that a reward may learn from."""

    def __init__(self, given: Sequence[Mapping[str, Any]], training: pl.Series) -> None:
        rewards = [Reward(**each) for each in given]
        self.names = [each.scorer.name for each in rewards]
        self.weights = np.array([each.weight if each.scorer.higher_is_better else -each.weight for each in rewards])
        self._scorers = [_Remembering(each, training) for each in rewards]

    def __call__(self, references: Sequence[str], groups: Sequence[Sequence[str]]) -> np.ndarray:
        """(rewards, examples, reports of each), before their weights."""
        pairs = [(reference, report) for reference, group in zip(references, groups, strict=True) for report in group]
        # A metric's network runs in full precision as it does for tables, and loading it must not move the draws.
        with torch.autocast("cuda", enabled=False), torch.autocast("cpu", enabled=False), torch.random.fork_rng([]):
            scores = [score(pairs) for score in self._scorers]
        return np.array(scores, np.float64).reshape(len(scores), len(groups), -1)
