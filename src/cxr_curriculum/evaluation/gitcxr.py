"""GIT-CXR's BLEU and ROUGE-L, each with a tokeniser of its own, and its score for choosing a checkpoint."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from rouge_score.tokenize import tokenize
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from cxr_curriculum.evaluation.overlap.bleu import Tokens, bleu_counts
from cxr_curriculum.evaluation.overlap.rouge import rouge_l
from cxr_curriculum.evaluation.overlap.writing_systems import spaced, words
from cxr_curriculum.evaluation.selection import bleu_scores

_tokenise_13a = Tokenizer13a()


def tokens_13a(text: str) -> Tokens:
    return tuple(_tokenise_13a(" ".join(spaced(text).split())).split())


@lru_cache(maxsize=8192)
def _rouge_tokens(text: str) -> list[str]:
    """rouge-score keeps only a to z and digits."""
    return tokenize(text, stemmer=None) if text.isascii() else words(spaced(text).lower())


def gitcxr_bleu_counts(reference: str, prediction: str) -> tuple[int, ...]:
    return bleu_counts(tokens_13a(reference), tokens_13a(prediction))


def gitcxr_rouge_l(reference: str, prediction: str) -> float:
    return rouge_l(_rouge_tokens(reference), _rouge_tokens(prediction))


def nlg_scores(pairs: Sequence[tuple[str, str]], meteor: bool) -> dict[str, float]:
    bleu = bleu_scores([gitcxr_bleu_counts(*pair) for pair in pairs], coco=False)
    others = {"rouge_l": fmean(gitcxr_rouge_l(*pair) for pair in pairs)}
    if meteor:
        from cxr_curriculum.evaluation.overlap.meteor_nltk import nltk_meteor

        others["meteor_nltk"] = fmean(nltk_meteor(*pair) for pair in pairs)
    return {"score": sum(others.values()) / 4 + sum(bleu.values()) / 8, **bleu, **others}
