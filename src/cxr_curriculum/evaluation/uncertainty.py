"""Intervals and tests that cover both sources of chance: which patients were tested, and which seeds were trained.

NaN means that there is no interval, or nothing to test.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from cxr_curriculum.evaluation.tally import Metrics, Tally

BLOCK_CELLS = 2_000_000
LEVEL = 0.05
PERCENTILES = (2.5, 97.5)
FEW_PATIENTS = 20  # with ten, the bootstrap gives p < 0.05 in a tenth of the tests of no true difference
TOO_FEW = f"with under {FEW_PATIENTS} test patients there are no intervals, p-values or marks"
StandardError = tuple[float, float]  # with its degrees of freedom


def patient_draws(patients: int, resamples: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Blocks of (resamples, patients): how often each patient is drawn."""
    rng = np.random.default_rng(seed)
    block = max(1, BLOCK_CELLS // patients)
    for start in range(0, resamples, block):
        rows = min(block, resamples - start)
        drawn = rng.integers(patients, size=(rows, patients)) + patients * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * patients).reshape(rows, patients).astype(np.float64)


def _resampled(parts: Sequence[tuple[Tally, np.ndarray]], patients: int, resamples: int) -> list[Metrics]:
    """The metrics of several sets of reports, each with its patients' numbers, in the same resamples of `patients`."""
    summed = []
    for tally, numbers in parts:
        own, patient_of_report = np.unique(numbers, return_inverse=True)
        counts = tally.counts
        by_patient = np.zeros((len(own), counts.shape[1]))
        np.add.at(by_patient, patient_of_report, counts)
        summed.append((own if len(own) < patients else slice(None), by_patient))
    blocks = [[draws[:, own] @ counts for own, counts in summed] for draws in patient_draws(patients, resamples)]
    with np.errstate(invalid="ignore"):  # a resample may hold no patient of a small group
        return [tally.metrics(np.vstack(totals)) for (tally, _), *totals in zip(parts, *blocks, strict=True)]


def resampled_metrics(tally: Tally, patient_ids: np.ndarray, resamples: int) -> Metrics:
    """Each metric in each resample. Runs on the same patients get the same resamples, which pairs them."""
    patients, numbers = np.unique(patient_ids, return_inverse=True)
    return _resampled([(tally, numbers)], len(patients), resamples)[0]


def interval(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, PERCENTILES)
    return float(low), float(high)


def paired_bootstrap_p(difference: float, resampled_differences: np.ndarray) -> float:
    """How often the resamples stray as far from the observed difference as that lies from zero."""
    if np.isnan(difference):
        return np.nan
    as_far = np.abs(resampled_differences - difference) >= abs(difference) - 1e-12
    return float((1 + as_far.sum()) / (1 + len(as_far)))


def seed_variances(*sides: np.ndarray, seeds: int | None = None) -> list[tuple[float, int]]:
    """For each side that varies, its mean's variance and degrees of freedom, with its own or that many `seeds`."""
    spreads = [(side.var(ddof=1), seeds or len(side)) for side in sides if np.ptp(side) > 0]
    return [(variance / count, count - 1) for variance, count in spreads]


def seed_error(*sides: np.ndarray) -> StandardError:
    """The standard error of a mean over seeds, or of the difference of two, with Welch's degrees of freedom."""
    parts = seed_variances(*sides)
    variance = sum(each for each, _ in parts)
    return (variance**0.5, variance**2 / sum(each**2 / freedom for each, freedom in parts)) if parts else (0, 1)


def welch_p(first: np.ndarray, second: np.ndarray) -> float:
    """Welch's t-test on one value a seed. It needs two seeds a side, and some spread."""
    error, freedom = seed_error(first, second)
    if min(len(first), len(second)) < 2 or not error:
        return np.nan
    return float(2 * stdtr(freedom, -abs(first.mean() - second.mean()) / error))


def margin(errors: list[StandardError], level: float = LEVEL) -> float:
    """Half an interval's width: each source's own t margin, added in quadrature (Banerjee, 1961).

    One t with pooled degrees of freedom is too bold when three seeds happen to agree: against a control it errs in 8%
    of tests at the 5% level, and in 3% at the 0.5% that Holm's correction asks of a table of ten rows.
    """
    return float(np.sqrt(sum((error * stdtrit(freedom, level / 2)) ** 2 for error, freedom in errors)))


def margin_p(difference: float, errors: list[StandardError]) -> float:
    """The level at which the interval just reaches zero, by bisection of its logarithm."""
    low, high = -12.0, 0.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if margin(errors, 10**middle) >= abs(difference) - 1e-12 else (low, middle)
    return 10**high


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction for the number of tests made."""
    made = int(np.isfinite(p_values).sum())
    order = np.argsort(p_values)[:made]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.minimum(1, np.maximum.accumulate(p_values[order] * np.arange(made, 0, -1)))
    return corrected


@dataclass(frozen=True)
class Chance:
    """What a difference owes to the seeds and to the patients."""

    by_seed: list[np.ndarray]  # of each side, or their differences where both are the same trained runs
    of_patients: StandardError


@dataclass(frozen=True)
class Difference:
    """One system less another, with a 95% interval. Nothing is corrected for the number of tests."""

    diff: float
    diff_low: float = np.nan
    diff_high: float = np.nan
    p: float = np.nan  # like the interval, it covers seeds and patients
    p_patients: float = np.nan  # holds the trained models fixed
    p_seeds: float = np.nan  # holds the patients fixed
    chance: Chance | None = field(default=None, repr=False, compare=False)  # where there is a `p`

    def columns(self, name: str) -> dict[str, float]:
        return {f"{name}_{part.name}": getattr(self, part.name) for part in fields(self) if part.repr}


@dataclass(frozen=True)
class Estimate:
    by_seed: np.ndarray
    resampled: np.ndarray  # the mean over seeds in each resample of patients
    patients: int
    trained: bool = True  # else it is taken as it is, and one run says all
    system: str = ""

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @property
    def lacks_patients(self) -> bool:
        return self.patients < FEW_PATIENTS

    @property
    def lacks_seeds(self) -> bool:
        return self.trained and len(self.by_seed) == 1

    @property
    def interval(self) -> tuple[float, float]:
        """The bootstrap's, widened by the margin of the seeds if there are several."""
        if self.lacks_patients:
            return np.nan, np.nan
        low, high = interval(self.resampled)
        if seeds := margin([seed_error(self.by_seed)]):
            low, high = self.mean - np.hypot(self.mean - low, seeds), self.mean + np.hypot(high - self.mean, seeds)
        return float(low), float(high)

    def columns(self, name: str) -> dict[str, float]:
        spread = float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else np.nan
        low, high = self.interval
        return {name: self.mean, f"{name}_sd": spread, f"{name}_low": low, f"{name}_high": high}

    def against(self, baseline: "Estimate", same_runs: bool = False) -> Difference:
        """This estimate less one from the same resamples. `same_runs` pairs their seeds, as for two groups of a row."""
        size, resampled = self.mean - baseline.mean, self.resampled - baseline.resampled
        if self.lacks_patients or baseline.lacks_patients or np.isnan(resampled).any():
            return Difference(size)
        p_patients = paired_bootstrap_p(size, resampled)
        if self.lacks_seeds or baseline.lacks_seeds:
            return Difference(size, p_patients=p_patients)
        freedom = min(self.patients, baseline.patients) - 1
        # A shuffled twin is the same trained runs, so only what the shuffle costs each of them is left to chance.
        same_runs |= f"{baseline.system}.shuffled" == self.system or f"{self.system}.shuffled" == baseline.system
        by_seed = [self.by_seed - baseline.by_seed] if same_runs else [self.by_seed, baseline.by_seed]
        chance = Chance(by_seed, (float(resampled.std() * np.sqrt((freedom + 1) / freedom)), freedom))
        if len(self.by_seed) == len(baseline.by_seed) == 1:
            return Difference(size, *interval(resampled), p_patients, p_patients, chance=chance)
        errors = [seed_error(*by_seed), chance.of_patients]
        half, p_seeds = margin(errors), welch_p(self.by_seed, baseline.by_seed)
        return Difference(size, size - half, size + half, margin_p(size, errors), p_patients, p_seeds, chance)


def estimates_within(
    groups: Sequence[pl.DataFrame], tally_of: Callable[[pl.DataFrame], Tally], resamples: int, trained: bool = True
) -> list[dict[str, Estimate]]:
    """Each metric's estimate in each group of one system's rows. Patients are resampled across the groups, since one
    may be in several."""
    patients = pl.concat(group["patient_id"] for group in groups).unique().sort()
    runs = [group.partition_by("seed") for group in groups]
    parts = [(tally_of(run), patients.search_sorted(run["patient_id"]).to_numpy()) for own in runs for run in own]
    figures = zip((tally.overall() for tally, _ in parts), _resampled(parts, len(patients), resamples), strict=True)
    found = []
    for group, own in zip(groups, runs, strict=True):
        overall, resampled = zip(*(next(figures) for _ in own), strict=True)
        of_group = group["patient_id"].n_unique(), trained, group["system"][0] if "system" in group.columns else ""
        found.append(
            {
                name: Estimate(
                    np.array([run[name] for run in overall]), np.mean([run[name] for run in resampled], 0), *of_group
                )
                for name in overall[0]
            }
        )
    return found


def estimates(
    scores: pl.DataFrame, tally_of: Callable[[pl.DataFrame], Tally], resamples: int, trained: bool = True
) -> dict[str, Estimate]:
    """Each metric's estimate, from the rows of one system in a scores file."""
    return estimates_within([scores], tally_of, resamples, trained)[0]
