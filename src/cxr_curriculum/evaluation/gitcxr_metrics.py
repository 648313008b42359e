"""GIT-CXR's BLEU counts and ROUGE-L for one report. Each metric has a tokeniser of its own there."""

from functools import lru_cache

from rouge_score.tokenize import tokenize
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from cxr_curriculum.evaluation.bleu import Tokens, bleu_counts
from cxr_curriculum.evaluation.rouge import rouge_l

_tokenise_13a = Tokenizer13a()


def tokens_13a(text: str) -> Tokens:
    return tuple(_tokenise_13a(" ".join(text.split())).split())


@lru_cache(maxsize=8192)
def _rouge_tokens(text: str) -> list[str]:
    return tokenize(text, stemmer=None)


def gitcxr_bleu_counts(reference: str, prediction: str) -> tuple[int, ...]:
    return bleu_counts(tokens_13a(reference), tokens_13a(prediction))


def gitcxr_rouge_l(reference: str, prediction: str) -> float:
    return rouge_l(_rouge_tokens(reference), _rouge_tokens(prediction))
