"""Two-sided tests of a system against its baseline. NaN means that there is nothing to test."""

import numpy as np
from scipy.special import stdtr


def paired_bootstrap_p(difference: float, resampled_differences: np.ndarray) -> float:
    """How often the resamples stray as far from the observed difference as that lies from zero."""
    if np.isnan(difference):
        return np.nan
    as_far = np.abs(resampled_differences - difference) >= abs(difference) - 1e-12
    return float((1 + as_far.sum()) / (1 + len(as_far)))


def welch_p(first: np.ndarray, second: np.ndarray) -> float:
    """Welch's t-test on one value a seed. It needs two seeds a side, and some spread."""
    sizes = np.array([len(first), len(second)])
    if sizes.min() < 2 or np.ptp(first) == np.ptp(second) == 0:
        return np.nan
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return float(2 * stdtr(freedom, -abs(first.mean() - second.mean()) / np.sqrt(variances.sum())))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction for the number of tests made."""
    made = int(np.isfinite(p_values).sum())
    order = np.argsort(p_values)[:made]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(made, 0, -1)))
    return corrected
