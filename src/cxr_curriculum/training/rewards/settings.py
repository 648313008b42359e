"""The keys of the objectives `scst` and `grpo`. Imports no torch."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from cxr_curriculum.evaluation.settings import OwnMetric, ScoringSettings, listed
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.training.objectives.settings import ObjectiveChoice, ObjectiveSettings
from cxr_curriculum.training.rewards.registry import rewards_of

MAX_SAMPLES = 1024


def _weighted(given: object) -> object:
    """Names alone have weight 1. A weight of 0 or null drops a reward, such as one that came by `like`."""
    names = listed(given)
    if isinstance(names, list | tuple):
        return dict.fromkeys(map(str, names), 1)
    return {name: weight for name, weight in names.items() if weight} if isinstance(names, Mapping) else names


class RewardSettings(ObjectiveSettings):
    # Each reward's weight, by its name: a metric, `no_repetition` or `length_match`.
    rewards: Annotated[dict[str, float], BeforeValidator(_weighted)] = {"f1_example": 1, "rouge_l": 1}  # noqa: RUF012
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] = 4  # reports that are drawn for each example
    temperature: PositiveFloat = 1  # at which they are drawn
    kl: NonNegativeFloat = 0.04  # the weight of the KL divergence from the starting model
    cross_entropy: Annotated[float, Field(ge=0, lt=1)] = 0  # the share of the loss that is the model's usual one

    @model_validator(mode="after")
    def _has_rewards(self) -> Self:
        if not self.rewards:
            raise ValueError("give at least one of the `rewards` a weight other than 0")
        return self

    @property
    def rewarded(self) -> tuple[str, ...]:
        return tuple(self.rewards)

    def choice(
        self, scoring: ScoringSettings, labeller: LabellerSettings, metrics: Mapping[str, OwnMetric]
    ) -> ObjectiveChoice:
        rewards = rewards_of(self.rewards, scoring, labeller, metrics)
        settings = self.model_dump(exclude={"name"}) | {"rewards": [each.model_dump() for each in rewards]}
        loads = dict.fromkeys(module for each in rewards for module in each.scorer.modules)
        return ObjectiveChoice(path=self.path, settings=settings, loads=tuple(loads))


class ScstSettings(RewardSettings):
    path = f"{__package__}.objectives:Scst"


class GrpoSettings(RewardSettings):
    path = f"{__package__}.objectives:Grpo"

    @model_validator(mode="after")
    def _has_a_group(self) -> Self:
        if self.samples < 2:
            raise ValueError("`grpo` compares an example's samples with each other, so `samples` must be 2 or more")
        return self
