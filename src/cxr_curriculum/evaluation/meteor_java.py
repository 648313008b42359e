"""METEOR 1.5 in two steps: the Java program aligns each report, and any set of reports is scored from the counts."""

from collections.abc import Sequence

import numpy as np

from cxr_curriculum.evaluation.java import JARS, filter_lines

# The program's parameters for English.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCHER_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
METEOR_COUNTS = (
    "meteor_prediction_weight",
    "meteor_reference_weight",
    "meteor_prediction_matched",
    "meteor_reference_matched",
    "meteor_chunks",
    "meteor_matches",
)


def meteor_counts(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """METEOR_COUNTS for each (reference, prediction), both `plain` text. Each call spends about 13 s starting a JVM."""
    arguments = ["-jar", str(JARS / "meteor" / "meteor-1.5.jar"), "-", "-", "-stdio", "-l", "en", "-norm"]
    lines = [f"SCORE ||| {reference} ||| {prediction}" for reference, prediction in pairs]
    answers = np.loadtxt(filter_lines("METEOR", arguments, lines), ndmin=2)

    # Every pair of columns is (prediction, reference).
    lengths, function_words, chunks, matched = answers[:, :2], answers[:, 2:4], answers[:, 20], answers[:, 21:]
    weights = DELTA * (lengths - function_words) + (1 - DELTA) * function_words
    by_matcher = answers[:, 4:20].reshape(-1, len(MATCHER_WEIGHTS), 2, 2)  # then content or function word, then side
    matched_weights = np.einsum("rmws,m,w->rs", by_matcher, MATCHER_WEIGHTS, np.array([DELTA, 1 - DELTA]))
    whole = (matched == lengths).all(axis=1) & (chunks == 1)  # one unbroken match has no fragmentation penalty
    return np.column_stack([weights, matched_weights, np.where(whole, 0, chunks), matched.mean(axis=1)])


def corpus_meteor(totals: np.ndarray) -> np.ndarray:
    """From METEOR_COUNTS summed over reports, along the last axis."""
    predicted, wanted, predicted_matched, wanted_matched, chunks, matches = np.moveaxis(totals, -1, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = predicted_matched / predicted, wanted_matched / wanted
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        return np.where(matches > 0, mean * (1 - GAMMA * (chunks / matches) ** BETA), 0.0)
