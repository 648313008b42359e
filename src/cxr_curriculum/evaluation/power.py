"""How small a difference the test over seeds and patients can find, and how many seeds it needs to find a given one.

Both take the observed spreads for the true ones, which a few seeds give only roughly.
"""

from bisect import bisect_left
from math import inf, nan

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from cxr_curriculum.evaluation.uncertainty import Chance, margin, seed_variances

POWER = 0.8
MOST_SEEDS = 100
_QUANTILES = (np.arange(16) + 0.5) / 16


def detectable(chance: Chance | None, level: float, seeds: int | None = None) -> float:
    """The true difference that a test at `level` finds with probability `POWER`, given these `seeds` a side.

    The usual sum of two t quantiles is far too small with three seeds, whose spread and degrees of freedom, and so the
    margin, are left to chance too. So this is a quantile of the margin less the difference's error, over a grid of all.
    """
    if chance is None:
        return nan
    sides = seed_variances(*chance.by_seed, seeds=seeds)
    if not (error := np.sqrt(sum(variance for variance, _ in sides) + chance.of_patients[0] ** 2)):
        return nan
    of_seeds = np.zeros(1)
    if sides:
        seen = np.meshgrid(*(variance * chdtri(freedom, _QUANTILES) / freedom for variance, freedom in sides))
        welch = sum(seen) ** 2 / sum(each**2 / freedom for each, (_, freedom) in zip(seen, sides, strict=True))
        of_seeds = np.sqrt(sum(seen)) * stdtrit(welch, level / 2)
    margins = np.hypot(of_seeds, margin([chance.of_patients], level))
    return float(np.quantile(margins[..., None] + error * ndtri(_QUANTILES), POWER, method="hazen"))


def seeds_needed(size: float, chance: Chance | None, level: float) -> float:
    """The fewest seeds a side that make this difference detectable; infinite if `MOST_SEEDS` do not."""
    if chance is None or not seed_variances(*chance.by_seed):
        return nan
    counts = range(2, MOST_SEEDS + 1)
    at = bisect_left(counts, True, key=lambda seeds: detectable(chance, level, seeds) <= abs(size))
    return float(counts[at]) if at < len(counts) else inf
