"""All that makes a GIT-CXR model apart from its weights: the content of model.json. Imports no torch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from cxr_curriculum.models.git.architecture import Architecture
from cxr_curriculum.settings.git import GitTextSettings


class Blueprint(BaseModel):
    model_config = ConfigDict(frozen=True)

    family: Literal["git"] = "git"
    description: str
    architecture: Architecture
    text: GitTextSettings = GitTextSettings()
    context: bool = False  # whether the model reads the history and indication
    classifier_weight: float | None = None  # None: no classifier
    pieces: list[str]
