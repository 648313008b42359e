"""Fits a linear head by ridge logistic regression, with the penalty chosen on validation."""

import logging
from collections.abc import Iterator
from typing import Protocol

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from cxr_curriculum.encoder.head import CHUNK, Head, LabelledImages

log = logging.getLogger(__name__)

# On the mean loss with standardised features. Strongest first, so that each fit starts from the one before.
PENALTIES = tuple(10 ** (exponent / 2) for exponent in range(4, -9, -1))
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


class _RidgeLoss:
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
    """Fit with ever weaker penalties while the validation loss falls, which keeps the probabilities calibrated."""
    ridge = _RidgeLoss(features, train)
    parameters = ridge.start.ravel()
    best, best_loss = ridge.head(ridge.start), np.inf
    for penalty in penalties:
        options = {"maxiter": 200, "ftol": 1e-6, "gtol": 1e-5}
        result = minimize(ridge.loss_and_gradient, parameters, (penalty,), "L-BFGS-B", jac=True, options=options)
        parameters = result.x
        head = ridge.head(parameters.reshape(ridge.start.shape))
        loss = mean_loss(head, features, val)
        log.info("Penalty %.3g: validation loss %.5f after %d iterations.", penalty, loss, result.nit)
        if loss >= best_loss:
            break
        best, best_loss = head, loss
    return best
