"""The n-grams of many reports at once, as sparse matrices. BLEU and CIDEr of a whole file both start here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from cxr_curriculum.evaluation.overlap.bleu import ORDERS


def token_numbers(texts: Iterable[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """All the texts' tokens end to end, and each text's length."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    each = [np.fromiter(map(numbers.__getitem__, tokens), np.int32) for tokens in texts]
    return np.concatenate(each), np.array([len(tokens) for tokens in each])


def ngram_counts(tokens: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[csr_array, csr_array]]:
    """For each order, (reports, distinct n-grams) of the references, the first half of the texts, and of the rest."""
    text_of = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    ngrams, words = tokens, int(tokens.max(initial=0)) + 1
    for extra in range(len(ORDERS)):
        if extra:  # an n-gram is numbered from the shorter one that it starts with, and its last token
            pairs = ngrams[:-1].astype(np.int64) * words + tokens[extra:]
            ngrams = np.searchsorted(np.unique(pairs), pairs).astype(np.int32)
            del pairs
        within_a_text = text_of[: len(ngrams)] == text_of[extra:]
        starts = np.concatenate([[0], np.cumsum(np.maximum(lengths - extra, 0))]).astype(np.int32)
        shape = len(lengths), int(ngrams.max(initial=0)) + 1
        counts = csr_array((np.ones(starts[-1], np.int32), ngrams[within_a_text], starts), shape)
        counts.sum_duplicates()
        yield counts[: len(lengths) // 2], counts[len(lengths) // 2 :]
