"""GIT-CXR's score for choosing a checkpoint."""

from collections.abc import Sequence
from statistics import fmean

from cxr_curriculum.evaluation.gitcxr_metrics import gitcxr_bleu_counts, gitcxr_rouge_l
from cxr_curriculum.evaluation.selection import bleu_scores


def nlg_scores(pairs: Sequence[tuple[str, str]], meteor: bool) -> dict[str, float]:
    bleu = bleu_scores([gitcxr_bleu_counts(*pair) for pair in pairs], coco=False)
    others = {"rouge_l": fmean(gitcxr_rouge_l(*pair) for pair in pairs)}
    if meteor:
        from cxr_curriculum.evaluation.meteor_nltk import nltk_meteor

        others["meteor_nltk"] = fmean(nltk_meteor(*pair) for pair in pairs)
    return {"score": sum(others.values()) / 4 + sum(bleu.values()) / 8, **bleu, **others}
