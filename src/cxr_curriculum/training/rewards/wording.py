"""Rewards for a report's words, on the tokens of the protocol `r2gen`."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.cider import SIGMA
from cxr_curriculum.evaluation.overlap import rouge
from cxr_curriculum.evaluation.overlap.bleu import ORDERS, Tokens
from cxr_curriculum.evaluation.overlap.protocols import tokenise

NO_MATCH = 0.1  # what BLEU counts where no n-gram matches, as under the protocol `rexrank`
RARITY_SAMPLE = 10_000  # evenly spaced training references
_TOKENISED = re.compile(r"(?:(?:[a-z]+ )+\.(?: |$))+")  # as the models with a vocabulary of words write


@lru_cache(maxsize=8192)
def _tokens(text: str) -> Tokens:
    return tuple(text.split()) if _TOKENISED.fullmatch(text) else tokenise([text], "r2gen")[0]


def _runs(text: str, order: int) -> Iterator[Tokens]:
    tokens = _tokens(text)
    return zip(*[tokens[start:] for start in range(order)], strict=False)


@lru_cache(maxsize=64)  # a reference is read for each of its samples in turn
def _ngrams(text: str, order: int) -> Counter[Tokens]:
    return Counter(_runs(text, order))


def _bleu(reference: str, prediction: str, order: int) -> float:
    length, product = len(_tokens(prediction)), 1.0
    for n in ORDERS[:order]:
        wanted = _ngrams(reference, n)
        shared = Counter(filter(wanted.__contains__, _runs(prediction, n)))
        matched = sum(map(min, shared.values(), map(wanted.__getitem__, shared)))
        if n == 1 and not matched:
            return 0.0
        product *= max(matched, NO_MATCH) / max(1, length - n + 1)
    return math.exp(min(0, 1 - len(_tokens(reference)) / length)) * product ** (1 / order)


def bleu(references: Sequence[str], predictions: Sequence[str], order: int) -> list[float]:
    return [_bleu(*pair, order) for pair in zip(references, predictions, strict=True)]


def rouge_l(references: Sequence[str], predictions: Sequence[str]) -> list[float]:
    pairs = zip(map(_tokens, references), map(_tokens, predictions), strict=True)
    return [rouge.rouge_l(*pair, beta=rouge.COCO_BETA) for pair in pairs]


def meteor_nltk(references: Sequence[str], predictions: Sequence[str]) -> list[float]:
    from cxr_curriculum.evaluation.overlap.meteor_nltk import nltk_meteor  # slow to import

    return [nltk_meteor(*pair) for pair in zip(references, predictions, strict=True)]


def no_repetition(references: Sequence[str], predictions: Sequence[str]) -> list[float]:
    """The share of a report's trigrams that have not come before in it."""
    return [len(set(runs)) / len(runs) if (runs := list(_runs(text, 3))) else 1.0 for text in predictions]


def length_match(references: Sequence[str], predictions: Sequence[str]) -> list[float]:
    """The length of the shorter of the two over that of the longer."""
    lengths = ([len(_tokens(text)) for text in pair] for pair in zip(references, predictions, strict=True))
    return [min(pair) / max(1, *pair) for pair in lengths]


class Cider:
    """CIDEr-D with each n-gram's rarity in the training split, since a batch holds too few references to tell it."""

    def __init__(self, training: pl.Series) -> None:
        texts = training.gather_every(-(-len(training) // RARITY_SAMPLE))
        self.most = math.log(len(texts))
        holders = Counter(ngram for text in texts for n in ORDERS for ngram in _ngrams(text, n))
        self.rarity = {ngram: self.most - math.log(count) for ngram, count in holders.items()}

    def _vector(self, text: str, order: int) -> dict[Tokens, float]:
        return {ngram: count * self.rarity.get(ngram, self.most) for ngram, count in _ngrams(text, order).items()}

    def _score(self, reference: str, prediction: str) -> float:
        similarity = 0.0
        for n in ORDERS:
            wanted, written = self._vector(reference, n), self._vector(prediction, n)
            if norms := math.hypot(*wanted.values()) * math.hypot(*written.values()):
                similarity += sum(min(own, written.get(ngram, 0)) * own for ngram, own in wanted.items()) / norms
        longer = _ngrams(reference, 2).total() - _ngrams(prediction, 2).total()
        return 10 * similarity / len(ORDERS) * math.exp(-(longer**2) / (2 * SIGMA**2))

    def __call__(self, references: Sequence[str], predictions: Sequence[str]) -> np.ndarray:
        return np.array([self._score(*pair) for pair in zip(references, predictions, strict=True)])
