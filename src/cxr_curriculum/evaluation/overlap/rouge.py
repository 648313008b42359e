"""ROUGE-L of one report. A set of reports scores the mean."""

from collections.abc import Sequence

COCO_BETA = 1.2  # pycocoevalcap weighs recall above precision; rouge-score weighs them equally


def longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    """Its length. A row of the usual table is held in one integer, whose zero bits mark where the row steps up."""
    positions: dict[str, int] = {}
    for position, token in enumerate(first):
        positions[token] = positions.get(token, 0) | 1 << position
    row = ones = (1 << len(first)) - 1
    for token in second:
        matches = row & positions.get(token, 0)
        row = ((row + matches) | (row - matches)) & ones
    return len(first) - row.bit_count()


def rouge_l(reference: Sequence[str], prediction: Sequence[str], beta: float = 1.0) -> float:
    common = longest_common_subsequence(reference, prediction)
    if common == 0:
        return 0.0
    precision, recall = common / len(prediction), common / len(reference)
    return (1 + beta**2) * precision * recall / (recall + beta**2 * precision)
