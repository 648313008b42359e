"""CIDEr-D of each report, as pycocoevalcap gives it for one reference a report."""

from collections.abc import Sequence

import numpy as np

from cxr_curriculum.evaluation.overlap.bleu import ORDERS
from cxr_curriculum.evaluation.overlap.ngrams import ngram_counts, token_numbers

SIGMA = 6.0  # of the penalty for a difference in length


def cider(references: Sequence[str], predictions: Sequence[str]) -> np.ndarray:
    """Each report's CIDEr-D, split on whitespace. Rarity is taken among these references, so one alone scores 0."""
    reports = len(references)
    tokens, lengths = token_numbers(map(str.split, [*references, *predictions]))
    similarity = np.zeros(reports)
    for wanted, written in ngram_counts(tokens, lengths):
        holders = np.bincount(wanted.indices, minlength=wanted.shape[1])
        squared_idf = (np.log(reports) - np.log(np.maximum(holders, 1))) ** 2
        clipped = (wanted.minimum(written) * wanted) @ squared_idf
        norms = np.sqrt((wanted.power(2) @ squared_idf) * (written.power(2) @ squared_idf))
        similarity += np.divide(clipped, norms, out=np.zeros(reports), where=norms > 0)
    bigrams = np.maximum(lengths - 1, 0)  # pycocoevalcap's measure of length
    return 10 * similarity / len(ORDERS) * np.exp(-((bigrams[:reports] - bigrams[reports:]) ** 2) / (2 * SIGMA**2))
