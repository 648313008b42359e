"""The objectives that an experiment can name, and their keys."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import ConfigDict, Field, NonNegativeFloat

from cxr_curriculum.evaluation.settings import OwnMetric, ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.schema import ImportPath, Section, part_of

RARITY = "rarity"


class ObjectiveChoice(Section):
    """What a training job is told of its objective. Users do not set this."""

    path: ImportPath = f"{__package__}.interface:Objective"
    settings: Any = Field(default_factory=dict)  # a settings object or a dict; a job gets a dict
    loads: tuple[str, ...] = ()  # further import paths that it loads by name


class ObjectiveSettings(Section):
    """A subclass has one objective's keys, and names its `Objective`."""

    path: ClassVar[str]
    name: str = "cross_entropy"  # `cross_entropy`, `focal`, `scst`, `grpo`, or your own

    @property
    def needs(self) -> tuple[str, ...]:
        """The inputs that it reads beside the model's."""
        return ()

    @property
    def rewarded(self) -> tuple[str, ...]:
        """The metrics that it trains the model to raise."""
        return ()

    def choice(
        self, scoring: ScoringSettings, labeller: LabellerSettings, metrics: Mapping[str, OwnMetric]
    ) -> ObjectiveChoice:
        return ObjectiveChoice(path=self.path, settings=part_of(self, *(key for key, _ in self if key != "name")))


class WeightedSettings(ObjectiveSettings):
    # Each example's weight: `rarity` (of its rarest finding), or a numeric column that ingest keeps.
    weights: str | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return () if self.weights is None else ("labels",) if self.weights == RARITY else ("attributes",)


class CrossEntropySettings(WeightedSettings):
    path = f"{__package__}.tokenwise:CrossEntropy"
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0  # the share of each target that is spread over all tokens

    def choice(self, *others: Any) -> ObjectiveChoice:
        return super().choice(*others) if self.label_smoothing or self.weights else ObjectiveChoice()


class FocalSettings(WeightedSettings):
    path = f"{__package__}.tokenwise:Focal"
    gamma: NonNegativeFloat = 2  # a token's loss is multiplied by (1 - its probability) to this power


class OwnObjectiveSettings(WeightedSettings):
    """A user's function, and the values of its settings."""

    model_config = ConfigDict(extra="allow")
    path = f"{__package__}.tokenwise:OwnObjective"
    function: ImportPath
    reads: tuple[str, ...] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*super().needs, *self.reads]))

    def choice(self, *others: Any) -> ObjectiveChoice:
        settings = {"function": self.function, "weights": self.weights, "options": self.model_extra}
        return ObjectiveChoice(path=self.path, settings=settings, loads=(self.function,))
