"""ROUGE-L of one report. A set of reports scores the mean."""

from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

COCO_BETA = 1.2  # pycocoevalcap weighs recall above precision; rouge-score weighs them equally


def rouge_l(reference: Sequence[str], prediction: Sequence[str], beta: float = 1.0) -> float:
    common = LCSseq.similarity(reference, prediction)
    if common == 0:
        return 0.0
    precision, recall = common / len(prediction), common / len(reference)
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision)
