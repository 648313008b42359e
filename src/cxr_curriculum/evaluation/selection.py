"""The validation scores by which a checkpoint is chosen. Every training's digest covers this module's imports."""

from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module

import numpy as np

from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.overlap.bleu import ORDERS, Tokens, bleu_counts, corpus_bleu
from cxr_curriculum.evaluation.settings import NLG_SELECTION, PAPER_SELECTIONS, Scorer, Selection
from cxr_curriculum.runtime.registry import load


@lru_cache(maxsize=8192)
def _tokens(text: str) -> Tokens:
    return tuple(r2gen_tokens(text))


def bleu_scores(counts: Sequence[tuple[int, ...]], coco: bool) -> dict[str, float]:
    return {f"bleu{n}": float(bleu) for n, bleu in zip(ORDERS, corpus_bleu(np.sum(counts, axis=0), coco), strict=True)}


def report_scores(scorer: Scorer, references: Sequence[str], predictions: Sequence[str]) -> np.ndarray:
    """One finite number for each report, from a metric's function."""
    answer = load(scorer.path)(list(references), list(predictions), **scorer.options)
    try:
        scores = np.array([float(score) for score in answer])
    except (TypeError, ValueError):
        fault = f"a {type(answer).__name__} that is not a list of numbers"
    else:
        if len(scores) == len(references) and np.isfinite(scores).all():
            return scores
        fault = f"{np.isfinite(scores).sum()} finite numbers among {len(scores)}"
    raise UserError(
        f"The metric `{scorer.name}` ({scorer.path}) gave {fault} for {len(references)} reports. "
        "It must return one finite number for each report, an empty one included."
    )


def _on_metric(scorer: Scorer, references: Sequence[str], predictions: Sequence[str]) -> dict[str, float]:
    if scorer.tokenised:
        references, predictions = ([" ".join(_tokens(text)) for text in side] for side in (references, predictions))
    if scorer.whole_set:
        value = float(load(scorer.path)(references, predictions, **scorer.options))
    else:
        value = float(report_scores(scorer, references, predictions).mean())
    return {"score": value if scorer.higher_is_better else -value, scorer.name: value}


def validation_scores(references: Sequence[str], predictions: Sequence[str], selection: Selection) -> dict[str, float]:
    """`score` is R2Gen's BLEU-4, or GIT-CXR's METEOR/4 + ROUGE-L/4 + (B1+B2+B3+B4)/8, with or without its METEOR.

    For any other metric it is that metric, negated where lower is better. BLEU is always given too.
    """
    if isinstance(selection, Scorer):
        return validation_scores(references, predictions, "bleu4") | _on_metric(selection, references, predictions)
    if selection not in PAPER_SELECTIONS:
        raise ValueError(f"Selection by `{selection}` needs the Scorer that `metrics.selection` gives for it.")
    pairs = list(zip(references, predictions, strict=True))
    if selection == "bleu4":
        scores = bleu_scores([bleu_counts(*map(_tokens, pair)) for pair in pairs], coco=True)
        return {"score": scores["bleu4"], **scores}
    # By name, so that an edit to these metrics retrains no model that is selected on BLEU-4.
    return import_module(NLG_SELECTION).nlg_scores(pairs, meteor=selection == "nlg")
