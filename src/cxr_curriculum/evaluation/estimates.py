"""One system's metrics: the mean over its seeds, their spread, and a bootstrap interval of that mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.bootstrap import interval, resampled_metrics
from cxr_curriculum.evaluation.significance import paired_bootstrap_p, welch_p
from cxr_curriculum.evaluation.tally import Tally


@dataclass(frozen=True)
class Estimate:
    by_seed: np.ndarray
    resampled: np.ndarray  # the mean over seeds in each resample of patients; all NaN with a single patient

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    def columns(self, name: str) -> dict[str, float]:
        spread = float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else np.nan
        low, high = interval(self.resampled)
        return {name: self.mean, f"{name}_sd": spread, f"{name}_low": low, f"{name}_high": high}

    def tests(self, name: str, baseline: "Estimate") -> dict[str, float]:
        """Uncorrected p-values against a system that was scored on the same reports."""
        differences = self.resampled - baseline.resampled
        paired = np.nan if np.isnan(differences).any() else paired_bootstrap_p(self.mean - baseline.mean, differences)
        return {f"{name}_p": paired, f"{name}_p_seeds": welch_p(self.by_seed, baseline.by_seed)}


def estimates(scores: pl.DataFrame, tally_of: Callable[[pl.DataFrame], Tally], resamples: int) -> dict[str, Estimate]:
    """By metric, from the rows of one system in a scores file."""
    overall, resampled = [], []
    for run in scores.partition_by("seed"):
        tally = tally_of(run)
        overall.append(tally.overall())
        resampled.append(resampled_metrics(tally, run["patient_id"].rank("dense").to_numpy(), resamples))
    several_patients = scores["patient_id"].n_unique() > 1
    return {
        name: Estimate(
            np.array([run[name] for run in overall]),
            np.mean([run[name] for run in resampled], axis=0) if several_patients else np.full(resamples, np.nan),
        )
        for name in overall[0]
    }
