"""The 14-way head on an encoder's features: ridge logistic regression, with the penalty chosen on validation."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save
from scipy.special import expit, logit

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import VERSION_METADATA, atomic, read_table, write_csv


class Head(NamedTuple):
    weight: np.ndarray  # (observations, width)
    bias: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return expit(features @ self.weight.T + self.bias)

    def save(self, path: Path) -> None:
        tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in self._asdict().items()}
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors, VERSION_METADATA))

    @classmethod
    def load(cls, path: Path) -> "Head":
        return cls(**load_file(path))


class LabelledImages(NamedTuple):
    rows: np.ndarray  # in images.parquet, ascending
    positive: np.ndarray  # bool (images, observations); a blank label is negative
    certain: np.ndarray  # bool; uncertain labels enter no loss and no score


def read_labelled(studies: Path, images: Path, labels: Path, split: str) -> LabelledImages:
    chosen = read_table(studies, ["study_id", "split"]).filter(pl.col("split") == split)
    table = read_table(images, ["study_id"]).with_row_index("row").join(chosen, on="study_id")
    table = table.join(read_table(labels), on="study_id").sort("row")
    values = table.select(pl.col(*OBSERVATIONS).fill_null(0)).to_numpy()
    return LabelledImages(table["row"].to_numpy().astype(np.int64), values == 1, values != -1)


def read_for_fitting(studies: Path, images: Path, labels: Path) -> tuple[LabelledImages, LabelledImages]:
    """The training and the validation images. The test split is never read."""
    train, val = (read_labelled(studies, images, labels, split) for split in ("train", "val"))
    if not len(train.rows) or not len(val.rows):
        raise UserError(
            f"{studies} has no labelled {'validation' if len(train.rows) else 'training'} study to fit the encoder on. "
            "Give the dataset both splits, or choose another `encoder.source`."
        )
    return train, val


log = logging.getLogger(__name__)

# On the mean loss with standardised features. Strongest first, so that each fit starts from the one before.
PENALTIES = tuple(10 ** (exponent / 2) for exponent in range(4, -9, -1))
CHUNK = 512  # rows at a time, so that the features may stay on disk
# Half a positive and half a negative image keep an observation that never occurs at a finite logit.
PRIOR_COUNT = 0.5
# A feature that is almost constant in training must not be blown up where it does vary.
SMALLEST_RELATIVE_SCALE = 0.1


class FeatureRows(Protocol):
    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


def _chunks(features: FeatureRows, images: LabelledImages) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    for start in range(0, len(images.rows), CHUNK):
        part = slice(start, start + CHUNK)
        yield features[images.rows[part]], images.positive[part], images.certain[part]


def _cross_entropy(logits: np.ndarray, positive: np.ndarray, certain: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(positive, -logits, logits), dtype=np.float64)[certain].sum())


def mean_loss(head: Head, features: FeatureRows, images: LabelledImages) -> float:
    """Cross-entropy per certain label."""
    total = sum(_cross_entropy(x @ head.weight.T + head.bias, *labels) for x, *labels in _chunks(features, images))
    return total / max(1, images.certain.sum())


class _Problem:
    """Parameters are (observations, width + 1): weights on standardised features, then a rescaled bias."""

    def __init__(self, features: FeatureRows, train: LabelledImages) -> None:
        self.features, self.train, self.count = features, train, len(train.rows)
        self.mean = sum(x.sum(0, dtype=np.float64) for x, _, _ in _chunks(features, train)) / self.count
        spread = np.sqrt(sum(((x - self.mean) ** 2).sum(0) for x, _, _ in _chunks(features, train)) / self.count)
        self.scale = np.maximum(spread, SMALLEST_RELATIVE_SCALE * spread.mean() or 1.0)
        prevalence = (train.positive.sum(0) + PRIOR_COUNT) / (train.certain.sum(0) + 2 * PRIOR_COUNT)
        # Gives the biases of rare and of common observations the same curvature, which L-BFGS needs to be quick.
        self.bias_unit = 1 / np.sqrt(prevalence * (1 - prevalence))
        self.start = np.column_stack([np.zeros((len(prevalence), len(spread))), logit(prevalence) / self.bias_unit])

    def head(self, parameters: np.ndarray) -> Head:
        """The standardisation is folded in, so the head takes raw features."""
        weight = parameters[:, :-1] / self.scale
        bias = parameters[:, -1] * self.bias_unit - weight @ self.mean
        return Head(weight.astype(np.float32), bias.astype(np.float32))

    def loss_and_gradient(self, flat: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(self.start.shape)
        head, weight, bias = self.head(parameters), parameters[:, :-1], parameters[:, -1] * self.bias_unit
        loss = PRIOR_COUNT * (np.logaddexp(0, bias) + np.logaddexp(0, -bias)).sum()
        weighted_errors, summed_errors = np.zeros_like(weight), np.zeros_like(bias)
        for x, positive, certain in _chunks(self.features, self.train):
            logits = x @ head.weight.T + head.bias
            loss += _cross_entropy(logits, positive, certain)
            errors = (expit(logits) - positive) * certain
            weighted_errors += errors.T @ x
            summed_errors += errors.sum(0)
        by_weight = (weighted_errors - np.outer(summed_errors, self.mean)) / self.scale
        by_bias = (summed_errors + PRIOR_COUNT * (2 * expit(bias) - 1)) * self.bias_unit
        gradient = np.column_stack([by_weight / self.count + penalty * weight, by_bias / self.count])
        return loss / self.count + penalty / 2 * (weight**2).sum(), gradient.ravel()


def fit_head(
    features: FeatureRows, train: LabelledImages, val: LabelledImages, penalties: tuple[float, ...] = PENALTIES
) -> Head:
    """Weakens the penalty for as long as the validation loss falls, which keeps the probabilities calibrated."""
    from scipy.optimize import minimize  # slow to import, and every model's job loads this module

    problem = _Problem(features, train)
    parameters = problem.start.ravel()
    best, best_loss = problem.head(problem.start), np.inf
    for penalty in penalties:
        options = {"maxiter": 200, "ftol": 1e-6, "gtol": 1e-5}
        result = minimize(problem.loss_and_gradient, parameters, (penalty,), "L-BFGS-B", jac=True, options=options)
        parameters = result.x
        head = problem.head(parameters.reshape(problem.start.shape))
        loss = mean_loss(head, features, val)
        log.info("Penalty %.3g: validation loss %.5f after %d iterations.", penalty, loss, result.nit)
        if loss >= best_loss:
            break
        best, best_loss = head, loss
    return best


def auroc_table(scores: np.ndarray, images: LabelledImages) -> pl.DataFrame:
    """`scores` has one row for each of `images`. AUROC is null without both a positive and a negative."""
    rows = []
    for column, name in enumerate(OBSERVATIONS):
        certain = images.certain[:, column]
        positive = images.positive[certain, column]
        positives, negatives = int(positive.sum()), int((~positive).sum())
        ranks = pl.Series(scores[certain, column], dtype=pl.Float64).rank().to_numpy()
        wins = ranks[positive].sum() - positives * (positives + 1) / 2
        auroc = wins / (positives * negatives) if positives and negatives else None
        rows.append((name, auroc, positives, negatives, int((~certain).sum())))
    schema = {"observation": str, "auroc": float, "positive": int, "negative": int, "uncertain": int}
    return pl.DataFrame(rows, schema, orient="row")


def write_auroc(scores: np.ndarray, val: LabelledImages, path: Path) -> None:
    write_csv(auroc_table(scores, val).with_columns(pl.col("auroc").round(4), split=pl.lit("val")), path)
