"""Intervals, the test and agreement for votes. Votes on one patient are not taken for independent."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np

Z = NormalDist().inv_cdf(0.975)


def wilson_interval(hits: np.ndarray, votes: np.ndarray) -> tuple[float, float]:
    """The 95% interval of a share, from counts by patient, with the sample size divided by the design effect.

    A bootstrap would give an interval of no width to an outcome that nobody chose.
    """
    n, share = votes.sum(), hits.sum() / votes.sum()
    if 0 < share < 1:
        design_effect = ((hits - share * votes) ** 2).sum() / (n * share * (1 - share))
        size = n / max(1.0, design_effect)
    else:
        size = len(votes)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * math.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def sign_test(margins: np.ndarray) -> float:
    """The exact two-sided p-value, from each patient's wins less losses. Patients who are level are left out."""
    ahead, behind = int((margins > 0).sum()), int((margins < 0).sum())
    tail = sum(math.comb(ahead + behind, count) for count in range(min(ahead, behind) + 1))
    return min(1.0, 2 * tail / 2 ** (ahead + behind))


def agreement(studies: Iterable[Sequence[str]]) -> tuple[float | None, float | None]:
    """The share of agreeing pairs of raters, and Fleiss' kappa, over studies that each have two votes or more."""
    counts = [Counter(votes) for votes in studies]
    if not counts:
        return None, None
    observed = float(np.mean([sum(math.comb(k, 2) for k in c.values()) / math.comb(c.total(), 2) for c in counts]))
    pooled = sum(counts, Counter[str]())
    by_chance = sum((count / pooled.total()) ** 2 for count in pooled.values())
    return observed, (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None
