"""Pacing functions: the share of the easiest examples that the model may see at a step, from `initial` up to 1."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial

from cxr_curriculum.curriculum.settings import CurriculumChoice
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime import registry

STAIRS = 4
SHORT_SHARE = 0.02  # of all steps; a curriculum below it can hardly have an effect


def competence(step: int, duration: int, initial: float = 0.01, power: float = 2) -> float:
    """Share of the easiest studies that the model may see at `step` (CMCL, Eq. 2)."""
    floor = initial**power
    return min(1.0, (step * (1 - floor) / duration + floor) ** (1 / power))


def linear(step: int, duration: int, initial: float) -> float:
    return competence(step, duration, initial, power=1)


def geometric(step: int, duration: int, initial: float) -> float:
    """Grows by the same factor at every step, so it stays longest with the easiest."""
    return initial ** max(0.0, 1 - step / duration)


def steps(step: int, duration: int, initial: float) -> float:
    """The linear function, held level between STAIRS equal rises."""
    return linear(step * STAIRS // duration, STAIRS, initial)


def pacing_of(choice: CurriculumChoice, duration: int) -> Callable[[int], float]:
    """From a step to a share. A function with a parameter `power` gets the schedule's."""
    function = registry.load(choice.pacing)
    if "power" in inspect.signature(function).parameters:
        function = partial(function, power=choice.schedule.power)

    function = partial(function, **choice.pacing_settings)

    def share(step: int) -> float:
        if not (value := float(function(step, duration, choice.schedule.initial_competence))) >= 0:
            raise UserError(f"{choice.pacing} gives {value} at step {step}. A pacing function returns a share, 0 to 1.")
        return min(1.0, value)

    return share


def duration_from_curve(steps: Sequence[int], scores: Sequence[float]) -> int:
    """T: a quarter of the steps that the model without a curriculum took to first reach 90% of its best score."""
    reached = next(step for step, score in zip(steps, scores, strict=True) if score >= 0.9 * max(scores))
    return max(1, round(reached / 4))
