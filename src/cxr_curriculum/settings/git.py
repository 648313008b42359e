"""GIT-CXR's model and length curriculum."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cxr_curriculum.settings.section import Section
from cxr_curriculum.settings.training import SearchSettings, TrainingSettings


class GitTrainingSettings(TrainingSettings):
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 0.01
    early_epochs: NonNegativeInt = 0
    patience: PositiveInt | None = 7
    selection: Literal["bleu4", "nlg", "nlg_without_meteor"] = "nlg"


class GitSettings(Section):
    weights: str | None = "microsoft/git-base-msrvtt-qa"
    training: GitTrainingSettings = GitTrainingSettings()
    search: SearchSettings = SearchSettings()
