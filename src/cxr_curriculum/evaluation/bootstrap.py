"""The bootstrap by patient, over stored counts: a resample is one row of a matrix product."""

from collections.abc import Iterator

import numpy as np

from cxr_curriculum.evaluation.tally import Metrics, Tally

BLOCK_CELLS = 2_000_000
PERCENTILES = (2.5, 97.5)


def patient_draws(patients: int, resamples: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Blocks of (resamples, patients): how often each patient is drawn."""
    rng = np.random.default_rng(seed)
    block = max(1, BLOCK_CELLS // patients)
    for start in range(0, resamples, block):
        rows = min(block, resamples - start)
        drawn = rng.integers(patients, size=(rows, patients)) + patients * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * patients).reshape(rows, patients).astype(np.float64)


def resampled_metrics(tally: Tally, patient_ids: np.ndarray, resamples: int, seed: int = 0) -> Metrics:
    """Each metric in each resample. Runs on the same patients get the same resamples, which pairs them."""
    patients, patient_of_report = np.unique(patient_ids, return_inverse=True)
    counts = tally.counts
    by_patient = np.zeros((len(patients), counts.shape[1]))
    np.add.at(by_patient, patient_of_report, counts)
    return tally.metrics(np.vstack([draws @ by_patient for draws in patient_draws(len(patients), resamples, seed)]))


def interval(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, PERCENTILES)
    return float(low), float(high)
