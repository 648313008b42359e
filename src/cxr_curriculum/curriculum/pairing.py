"""Whether each training report belongs to its images, by canonical correlations fitted without its patient."""

from collections.abc import Callable

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils.extmath import randomized_svd

from cxr_curriculum.curriculum.folds import folds_of
from cxr_curriculum.data.inputs import image_rows
from cxr_curriculum.errors import UserError

FOLDS, FEWEST_PATIENTS = 10, 20
SAMPLE = 8192  # evenly spaced examples that give each side's principal components, and examples in memory at a time
TERMS, FEWEST_USES = 1000, 5  # words and pairs of words, and the reports that must have each
IMAGE_COMPONENTS, TEXT_COMPONENTS, CORRELATIONS = 128, 64, 8
IMAGE_RIDGE, TEXT_RIDGE = 2, 0.3  # in units of the components' mean variance
HIGHEST_CORRELATION = 0.95  # or one misread direction could outweigh all others


def _components(read: Callable[[slice], np.ndarray], count: int, kept: int, standardised: bool) -> np.ndarray:
    """Of one side alone, so they say nothing of which report goes with which image."""
    sample = read(slice(None, None, -(-count // SAMPLE)))
    mean, variance = sample.mean(0), sample.var(0)
    # The floor keeps features that are almost always zero from becoming loud.
    scale = np.sqrt(variance + 0.1 * variance.mean() + 1e-12) if standardised else np.ones_like(mean)
    axes = randomized_svd((sample - mean) / scale, min(kept, *sample.shape), n_iter=3, random_state=0)[2] / scale
    parts = [(read(slice(start, start + SAMPLE)) - mean) @ axes.T for start in range(0, count, SAMPLE)]
    components = np.concatenate(parts, dtype=np.float64)
    return components / (np.sqrt(np.square(components).mean()) or 1)


def _whitening(side: np.ndarray, ridge: float) -> np.ndarray:
    variances, axes = np.linalg.eigh(side.T @ side / len(side))
    return axes / np.sqrt(variances + ridge)


def held_out_variates(images: np.ndarray, texts: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(2, examples, correlations): each side along the directions in which the other folds' pairs agree most."""
    kept = min(CORRELATIONS, images.shape[1], texts.shape[1])
    variates = np.zeros((2, len(folds), kept))
    for fold in np.unique(folds):
        own, seen, read = folds == fold, images[folds != fold], texts[folds != fold]
        of_images, of_texts = _whitening(seen, IMAGE_RIDGE), _whitening(read, TEXT_RIDGE)
        left, _, right = np.linalg.svd(of_images.T @ (seen.T @ read) @ of_texts, full_matrices=False)
        variates[:, own] = images[own] @ (of_images @ left[:, :kept]), texts[own] @ (of_texts @ right[:kept].T)
    return variates / np.sqrt(np.square(variates).mean(1, keepdims=True) + 1e-12)


def evidence(images: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """From standard variates: the log likelihood ratio of a true pair to a random one, if both are Gaussian."""
    agreement = (images * texts).mean(0).clip(0, HIGHEST_CORRELATION)
    left = 1 - agreement**2
    distance = agreement**2 * (images**2 + texts**2) - 2 * agreement * images * texts
    return -(np.log(left) + distance / left).sum(1) / 2


def pair_evidence(examples: pl.DataFrame, pooled: np.ndarray, seed: int) -> pl.DataFrame:
    if (patients := examples["patient_id"].n_unique()) < FEWEST_PATIENTS:
        raise UserError(f"Suspect pairs need {FEWEST_PATIENTS} training patients to learn from; there are {patients}.")
    reports, rows, count = examples["reference"], image_rows(examples), len(examples)
    terms = CountVectorizer(ngram_range=(1, 2), binary=True, min_df=FEWEST_USES, max_features=TERMS, dtype=np.float32)
    try:
        terms.fit(reports.gather_every(-(-count // SAMPLE)))
    except ValueError:
        raise UserError(f"Suspect pairs need words that {FEWEST_USES} training reports share. None does.") from None

    def features(part: slice) -> np.ndarray:
        return np.asarray(pooled[rows[part]], np.float32).reshape(len(rows[part]), -1)

    images = _components(features, count, IMAGE_COMPONENTS, standardised=True)
    texts = _components(lambda part: terms.transform(reports[part]).toarray(), count, TEXT_COMPONENTS, False)
    told = examples.select("study_id", "patient_id", "images", "reference", pl.col("^mismatched$"))
    return told.with_columns(evidence=evidence(*held_out_variates(images, texts, folds_of(examples, FOLDS, seed))))
