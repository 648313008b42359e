"""The validation scores by which a checkpoint is chosen. Every training's digest covers this module's imports."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import Literal

import numpy as np

from cxr_curriculum.evaluation.bleu import ORDERS, Tokens, bleu_counts, corpus_bleu
from cxr_curriculum.text.words import r2gen_tokens

Selection = Literal["bleu4", "nlg", "nlg_without_meteor"]


@lru_cache(maxsize=8192)
def _tokens(text: str) -> Tokens:
    return tuple(r2gen_tokens(text))


def _bleu(counts: Sequence[tuple[int, ...]], coco: bool) -> dict[str, float]:
    return {f"bleu{n}": float(bleu) for n, bleu in zip(ORDERS, corpus_bleu(np.sum(counts, axis=0), coco), strict=True)}


def validation_scores(references: Sequence[str], predictions: Sequence[str], selection: Selection) -> dict[str, float]:
    """`score` is R2Gen's BLEU-4, or GIT-CXR's METEOR/4 + ROUGE-L/4 + (B1+B2+B3+B4)/8, with or without its METEOR."""
    pairs = list(zip(references, predictions, strict=True))
    if selection == "bleu4":
        scores = _bleu([bleu_counts(*map(_tokens, pair)) for pair in pairs], coco=True)
        return {"score": scores["bleu4"], **scores}

    from cxr_curriculum.evaluation.gitcxr_metrics import gitcxr_bleu_counts, gitcxr_rouge_l

    bleu = _bleu([gitcxr_bleu_counts(*pair) for pair in pairs], coco=False)
    others = {"rouge_l": fmean(gitcxr_rouge_l(*pair) for pair in pairs)}
    if selection == "nlg":
        from cxr_curriculum.evaluation.meteor_nltk import nltk_meteor

        others["meteor_nltk"] = fmean(nltk_meteor(*pair) for pair in pairs)
    return {"score": sum(others.values()) / 4 + sum(bleu.values()) / 8, **bleu, **others}
