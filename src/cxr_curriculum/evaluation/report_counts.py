"""The counts of each report, from which the scores of any subset or resample follow without scoring again."""

import logging
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.overlap.bleu import BLEU_COUNTS, ORDERS, Tokens
from cxr_curriculum.evaluation.overlap.java import METEOR_COUNTS, meteor_counts
from cxr_curriculum.evaluation.overlap.ngrams import ngram_counts, token_numbers
from cxr_curriculum.evaluation.overlap.protocols import plain, tokenise, without_markers
from cxr_curriculum.evaluation.overlap.rouge import COCO_BETA, rouge_l
from cxr_curriculum.evaluation.requirements import java_warning, wordnet_warning
from cxr_curriculum.evaluation.selection import report_scores
from cxr_curriculum.evaluation.settings import Protocol, Scorer

log = logging.getLogger(__name__)
BLOCK_PAIRS = 2000
UNMARKED = "_unmarked"
METRIC, VARIANT = "metric_", "variant_"  # what the columns of a further metric begin with
Key = TypeVar("Key", bound=Hashable)
Pair = tuple[str, str]


def _once_each(count: Callable[[list[Key]], pl.DataFrame], keys: Sequence[Key]) -> pl.DataFrame:
    """Gives `count`'s row for each key, computing each distinct key once, since models repeat themselves."""
    rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
    return count(list(rows))[[rows[key] for key in keys]]


def _available(warning: str | None) -> bool:
    if warning:
        log.warning("%s", warning)
    return warning is None


def _gitcxr_means(pairs: list[Pair], nltk: bool) -> pl.DataFrame:
    from cxr_curriculum.evaluation.gitcxr import gitcxr_rouge_l

    means = pl.DataFrame({"rouge_l": [gitcxr_rouge_l(*pair) for pair in pairs]})
    if not nltk:
        return means.with_columns(meteor_nltk=pl.lit(None, pl.Float64))
    from cxr_curriculum.evaluation.overlap.meteor_nltk import nltk_meteor

    return means.with_columns(meteor_nltk=pl.Series([nltk_meteor(*pair) for pair in pairs], dtype=pl.Float64))


def _bleu(pairs: list[tuple[Tokens, Tokens]]) -> pl.DataFrame:
    """What `bleu_counts` gives for each pair, in a fraction of the time."""
    blocks = []
    for start in range(0, len(pairs), BLOCK_PAIRS):
        tokens, lengths = token_numbers(pair[side] for side in (0, 1) for pair in pairs[start : start + BLOCK_PAIRS])
        matched = [wanted.minimum(written).sum(axis=1) for wanted, written in ngram_counts(tokens, lengths)]
        wanted, written = np.split(lengths, 2)
        blocks.append(np.column_stack([wanted, written, *matched, *(np.maximum(0, written - n + 1) for n in ORDERS)]))
    return pl.DataFrame(np.vstack(blocks), dict.fromkeys(BLEU_COUNTS, pl.Int32), orient="row")


def _coco_rouge(pairs: list[tuple[Tokens, Tokens]]) -> pl.DataFrame:
    return pl.DataFrame({"rouge_l": [rouge_l(*pair, beta=COCO_BETA) for pair in pairs]})


def _joined(pairs: list[tuple[Tokens, Tokens]]) -> list[Pair]:
    return [(" ".join(reference), " ".join(prediction)) for reference, prediction in pairs]


def _meteor(pairs: list[tuple[Tokens, Tokens]], java: bool) -> pl.DataFrame:
    if java:
        counts = meteor_counts([(plain(reference), plain(prediction)) for reference, prediction in _joined(pairs)])
    else:
        counts = np.full((len(pairs), len(METEOR_COUNTS)), np.nan)
    return pl.DataFrame(counts, METEOR_COUNTS, orient="row").fill_nan(None)


def _tokens(
    pairs: Sequence[Pair], protocol: Protocol, shorten: Callable[[list[Tokens]], list[Tokens]] | None = None
) -> list[tuple[Tokens, Tokens]]:
    texts = list(dict.fromkeys(text for pair in pairs for text in pair))
    tokens = tokenise(texts, protocol)
    as_prediction = dict(zip(texts, tokens, strict=True))
    as_reference = dict(zip(texts, shorten(tokens), strict=True)) if shorten else as_prediction
    return [(as_reference[reference], as_prediction[prediction]) for reference, prediction in pairs]


def _further(scorer: Scorer, pairs: Sequence[Pair], runs: Sequence[int]) -> pl.DataFrame:
    def score(some: Sequence[Pair]) -> pl.DataFrame:
        scores = report_scores(scorer, [pair[0] for pair in some], [pair[1] for pair in some])
        return pl.DataFrame({METRIC + scorer.name: scores})

    if scorer.pairwise:
        scores = _once_each(score, pairs)
    else:
        scores = pl.concat(score(pairs[start:end]) for start, end in pairwise(accumulate(runs, initial=0)))
    return scores.with_columns(pl.lit(scorer.variant).alias(VARIANT + scorer.name)) if scorer.variant else scores


def report_counts(
    references: Sequence[str],
    predictions: Sequence[str],
    protocol: Protocol,
    meteor: bool = True,
    shorten: Callable[[list[Tokens]], list[Tokens]] | None = None,
    metrics: Sequence[Scorer] = (),
    runs: Sequence[int] | None = None,
) -> pl.DataFrame:
    """One row a report. Give all reports in one call, so that one JVM serves them.

    A METEOR that is not asked for, or whose Java or WordNet is missing, has null counts. Equal predictions have the
    same `prediction_key`. `shorten` changes the references' tokens. `runs` holds the number of reports in each
    run, for `metrics` such as CIDEr that weigh words by one test set.
    """
    written = list(zip(references, predictions, strict=True))
    tokens = _tokens(written, protocol, shorten)
    keys: dict[Tokens, int] = {}
    java = meteor and _available(java_warning())
    columns = [
        pl.DataFrame({"prediction_key": [keys.setdefault(prediction, len(keys)) for _, prediction in tokens]}),
        _once_each(_bleu, tokens),
        _once_each(lambda distinct: _meteor(distinct, java), tokens),
    ]
    if protocol != "gitcxr":
        columns.append(_once_each(_coco_rouge, tokens))
    else:
        pairs = [(plain(reference), plain(prediction)) for reference, prediction in written]
        nltk = meteor and _available(wordnet_warning())
        columns.append(_once_each(lambda distinct: _gitcxr_means(distinct, nltk), pairs))
        bare = [(without_markers(reference), without_markers(prediction)) for reference, prediction in pairs]
        if bare != pairs:
            bleu = _once_each(_bleu, _tokens(bare, protocol))
            means = _once_each(lambda distinct: _gitcxr_means(distinct, nltk), bare)
            columns.append(bleu.hstack(means).select(pl.all().name.suffix(UNMARKED)))
    for scorer in metrics:
        texts = _joined(tokens) if scorer.tokenised else written
        columns.append(_further(scorer, texts, runs or [len(texts)]))
    return pl.DataFrame([column for frame in columns for column in frame])
