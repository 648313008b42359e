"""Which studies an experiment learns from."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from cxr_curriculum.runtime.schema import Section, listed


def equally_weighted(given: object) -> object:
    names = listed(given)
    return dict.fromkeys(map(str, names), 1) if isinstance(names, list | tuple) else names


class DataSettings(Section):
    fraction: Annotated[float, Field(ge=1e-4, le=1)] = 1  # the share of the training patients that is used
    same_steps: bool = False  # divide `training.epochs` by `fraction`, so that a subset is trained for as many steps
    mismatch: Annotated[float, Field(ge=0, le=1)] = 0  # the share of the training reports that is swapped among studies
    # The datasets to train on, each with its weight in the mixture; a list gives equal weights, and empty is `dataset`.
    train_on: Annotated[dict[str, NonNegativeFloat], BeforeValidator(equally_weighted)] = Field(default={})

    @model_validator(mode="after")
    def _something_to_learn(self) -> Self:
        if self.train_on and not any(self.train_on.values()):
            raise ValueError("give a dataset under `train_on` a weight above 0")
        return self

    def shares(self, dataset: str) -> dict[str, float]:
        """Each dataset's share of the training examples, in a project on `dataset`."""
        weights = self.train_on or {dataset: 1}
        return {name: weights[name] / sum(weights.values()) for name in sorted(weights) if weights[name]}
