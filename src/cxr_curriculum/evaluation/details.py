"""Whether a report gives a finding the reference's side and severity. The rules read both, under any labeller."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.data.text.sections import plain_report
from cxr_curriculum.labelling.rules import Details, report_details

FIELDS = {"side_accuracy": "sides", "severity_accuracy": "severities"}  # what each metric compares
COUNTS = {"side_accuracy": "n_side", "severity_accuracy": "n_severity"}  # of the findings that it rests on


def without_idle_counts(columns: Iterable[str], metrics: Collection[str]) -> list[str]:
    """A count is shown only beside its metric."""
    idle = [count for metric, count in COUNTS.items() if metric not in metrics]
    return [name for name in columns if name not in idle]


@lru_cache(maxsize=20_000)  # as a reward, each reference is read again in every epoch
def _details(text: str) -> Details:
    return report_details(plain_report(text))


def details_of(texts: Sequence[str] | pl.Series) -> pl.Series:
    """For each text, a struct of `sides` and `severities`: arrays in the order of ABNORMAL, where 0 is not stated."""
    read = np.array([_details(text) for text in texts], np.int8).reshape(-1, len(Details._fields), len(ABNORMAL))
    return pl.DataFrame({field: read[:, at] for at, field in enumerate(Details._fields)}).to_struct()


def agreement(references: pl.Series, predictions: pl.Series, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """From two `details_of`, as (reports, findings): where both state the same, and where both state one at all."""
    wanted, written = (details.struct[FIELDS[metric]].to_numpy() for details in (references, predictions))
    stated = (wanted > 0) & (written > 0)
    return stated & (wanted == written), stated


def accuracy(agreed: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to compare."""
    return np.where(stated > 0, agreed / np.maximum(stated, 1), np.nan)


def report_accuracy(references: Sequence[str], predictions: Sequence[str], metric: str) -> np.ndarray:
    """One of FIELDS for each report, or NaN where no finding has a side, or a severity, in both texts."""
    agreed, stated = agreement(details_of(references), details_of(predictions), metric)
    return accuracy(agreed.sum(axis=1), stated.sum(axis=1))
