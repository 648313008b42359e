"""The curriculum length T, from the validation curve of the same model without a curriculum."""

from collections.abc import Sequence

SHORT_SHARE = 0.02  # of all steps; a curriculum below it can hardly have an effect


def duration_from_curve(steps: Sequence[int], bleu4: Sequence[float]) -> int:
    """A quarter of the steps that the baseline took to first reach 90% of its selected BLEU-4."""
    reached = next(step for step, score in zip(steps, bleu4, strict=True) if score >= 0.9 * max(bleu4))
    return max(1, round(reached / 4))
