"""The score that a report can expect, when reports sampled from the drafter stand in for the unknown reference."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist

from cxr_curriculum.evaluation.bleu import ORDERS, corpus_bleu
from cxr_curriculum.evaluation.rouge import COCO_BETA

Text = Sequence[int]


def _occurrences(text: Text, order: int) -> list[tuple[tuple[int, ...], int]]:
    """Each n-gram's occurrences, numbered, so that those shared by two texts are BLEU's clipped matches."""
    counts = Counter(zip(*(text[start:] for start in range(order)), strict=False))
    return [(ngram, number) for ngram, count in counts.items() for number in range(count)]


class Agreement(NamedTuple):
    """Of candidates with the stand-ins, as means over those of each style."""

    lengths: np.ndarray  # (candidates,)
    matches: np.ndarray  # (candidates, orders, styles)
    rouge: np.ndarray  # (candidates, styles)

    def joined(self, other: "Agreement") -> "Agreement":
        return Agreement(*map(np.concatenate, zip(self, other, strict=True)))

    def expected(self, mixture: np.ndarray, reference_length: float) -> np.ndarray:
        """BLEU-4 plus ROUGE-L of each candidate, if the reference's style has the probabilities `mixture`."""
        lengths = self.lengths[:, None]
        ngrams = np.maximum(0, lengths + 1 - np.array(ORDERS))
        totals = np.hstack([np.full(lengths.shape, reference_length), lengths, self.matches @ mixture, ngrams])
        return corpus_bleu(totals, coco=True)[:, -1] + self.rouge @ mixture


class StandIns:
    """`texts` holds equally many of each style, one style after another."""

    def __init__(self, texts: Sequence[Text], styles: int) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # slow to load, and other exports need none of it

        self.texts, self.lengths = texts, np.array([len(text) for text in texts], np.float32)
        each = len(texts) // styles
        self.by_style = np.eye(styles, dtype=np.float32).repeat(each, axis=0) / each
        self.style_lengths = self.lengths @ self.by_style
        self.counters = [CountVectorizer(analyzer=partial(_occurrences, order=n), dtype=np.float32) for n in ORDERS]
        # The last text matches nothing, and keeps every order's vocabulary from being empty.
        padded = [*texts, [-1] * max(ORDERS)]
        self.chances = [counter.fit_transform(padded)[:-1].T @ self.by_style for counter in self.counters]

    def agreement(self, candidates: Sequence[Text]) -> Agreement:
        lengths = np.array([len(text) for text in candidates], np.float32)
        matches = [
            each.transform(candidates) @ chances for each, chances in zip(self.counters, self.chances, strict=True)
        ]
        common = cdist(candidates, self.texts, scorer=LCSseq.similarity, dtype=np.float32)
        rouge = (1 + COCO_BETA**2) * common / (lengths[:, None] + COCO_BETA**2 * self.lengths)
        return Agreement(lengths, np.stack(matches, axis=1), rouge @ self.by_style)
