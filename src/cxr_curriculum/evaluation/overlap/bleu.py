"""Corpus BLEU in two steps: counts for each report, then a score from the counts of any set of reports."""

from collections import Counter
from functools import lru_cache

import numpy as np

Tokens = tuple[str, ...]
ORDERS = (1, 2, 3, 4)
BLEU_COUNTS = (
    "reference_length",
    "prediction_length",
    *(f"matched_{n}grams" for n in ORDERS),
    *(f"predicted_{n}grams" for n in ORDERS),
)


@lru_cache(maxsize=8192)
def _ngrams(tokens: Tokens) -> list[Counter[Tokens]]:
    return [Counter(zip(*(tokens[start:] for start in range(n)), strict=False)) for n in ORDERS]


def bleu_counts(reference: Tokens, prediction: Tokens) -> tuple[int, ...]:
    """One report's counts, in the order of BLEU_COUNTS."""
    matched = [
        sum(min(wanted[ngram], written[ngram]) for ngram in wanted.keys() & written.keys())
        for wanted, written in zip(_ngrams(reference), _ngrams(prediction), strict=True)
    ]
    return len(reference), len(prediction), *matched, *(max(0, len(prediction) - n + 1) for n in ORDERS)


def corpus_bleu(totals: np.ndarray, coco: bool) -> np.ndarray:
    """BLEU-1 to BLEU-4 along the last axis, from BLEU_COUNTS summed over reports.

    With `coco`, pycocoevalcap's epsilons apply, which leave a trace where nothing matches; without, that scores 0.
    """
    tiny, small = (1e-15 if coco else 0.0), 1e-9
    reference_length, prediction_length = totals[..., :1], totals[..., 1:2]
    precisions = (totals[..., 2:6] + tiny) / (totals[..., 6:10] + small)
    brevity = np.exp(np.minimum(0, 1 - reference_length / np.maximum(prediction_length, small)))
    return brevity * np.cumprod(precisions, axis=-1) ** (1 / np.array(ORDERS))
