"""Precision, recall and F1 of the labels of predicted reports against those of the references."""

import numpy as np
import polars as pl

from cxr_curriculum.data.observations import MICRO_AVERAGES, OBSERVATIONS, POSITIVE, UNCERTAIN
from cxr_curriculum.evaluation.settings import Uncertain


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divides counts. 0 / 0 is 0, as in scikit-learn."""
    return numerator / np.maximum(denominator, 1)


def positives(labels: pl.DataFrame, uncertain: Uncertain) -> np.ndarray:
    """Which labels count as positive, as a boolean array (reports, labels)."""
    return np.isin(labels.to_numpy(), [POSITIVE, UNCERTAIN] if uncertain == "positive" else [POSITIVE])


def label_counts(wanted: np.ndarray, written: np.ndarray) -> np.ndarray:
    """For each report: the labels in both, then those in the reference, then those in the prediction."""
    return np.hstack([wanted & written, wanted, written])


def example_f1(wanted: np.ndarray, written: np.ndarray) -> np.ndarray:
    return ratio(2 * (wanted & written).sum(axis=1), wanted.sum(axis=1) + written.sum(axis=1))


def by_label(totals: np.ndarray) -> dict[str, np.ndarray]:
    """Each label's F1, precision and recall, from `label_counts` summed over reports. Labels are the last axis."""
    both, wanted, written = np.split(totals, 3, axis=-1)
    return {"f1": ratio(2 * both, wanted + written), "precision": ratio(both, written), "recall": ratio(both, wanted)}


def micro(totals: np.ndarray, labels: list[int] | slice = slice(None)) -> dict[str, np.ndarray]:
    pooled = totals.reshape(*totals.shape[:-1], 3, -1)[..., labels].sum(axis=-1)
    return {name: value[..., 0] for name, value in by_label(pooled).items()}


def macro(totals: np.ndarray) -> dict[str, np.ndarray]:
    return {name: value.mean(axis=-1) for name, value in by_label(totals).items()}


def f1_averages(totals: np.ndarray) -> dict[str, np.ndarray]:
    """The tables' macro and micro F1 scores, from the summed `label_counts` of the 14 observations."""
    averages = {"f1_macro": macro(totals)["f1"]}
    for name, labels in MICRO_AVERAGES.items():
        averages[name] = micro(totals, [OBSERVATIONS.index(label) for label in labels])["f1"]
    return averages
