"""GIT-CXR's model."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.evaluation.settings import Selection
from cxr_curriculum.methods.findings.settings import ToldSettings
from cxr_curriculum.runtime.schema import Section
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings


class SmallGitSettings(Section):
    """The GIT that is trained from scratch when `weights` is null."""

    # `own` learns vision layers on the pixels; `encoder` reads the frozen encoder's grids.
    tower: Literal["own", "encoder"] = "own"
    width: PositiveInt = 128  # the width of its layers
    heads: PositiveInt = 4  # attention heads, which must divide the width
    layers: PositiveInt = 2  # the decoder's layers
    vision_layers: PositiveInt = 1  # layers of its own tower; changing this means `tower: own`
    # The side of the image for its own tower, unless `images.size` is set; changing this means `tower: own`.
    image_size: Annotated[int, Field(ge=16, multiple_of=16)] = 80
    vocabulary: PositiveInt = 2000  # word pieces to learn, at most; every letter is always kept
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1  # the dropout rate

    @model_validator(mode="after")
    def _sizing_a_tower_asks_for_it(self) -> Self:
        """Or a preset's `tower: encoder` would leave the user's sizes unread."""
        fields = type(self).model_fields
        if any(getattr(self, key) != fields[key].default for key in ("vision_layers", "image_size")):
            object.__setattr__(self, "tower", "own")
        return self

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("`width` must be a multiple of `heads`")
        return self


class GitTextSettings(Section):
    max_tokens: PositiveInt = 192  # the limit of context, report and the two special tokens together
    context_tokens: NonNegativeInt = 45  # the limit of the context
    context_loss: bool = True  # if false, the context is read but not predicted

    @model_validator(mode="after")
    def _room_for_a_report(self) -> Self:
        if self.max_tokens < self.context_tokens + 16:
            raise ValueError("`max_tokens` must be at least 16 more than `context_tokens`, to leave room for a report")
        return self


class GitTrainingSettings(TrainingSettings):
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 5e-5
    weight_decay: NonNegativeFloat = 0.01
    early_epochs: NonNegativeInt = 0
    patience: PositiveInt | None = 7
    selection: Selection = "nlg"


class GitSettings(ToldSettings):
    """The section `git` of config.yaml."""

    weights: str | None = "microsoft/git-base-msrvtt-qa"  # a hub name or a folder; null trains `small` from scratch
    small: SmallGitSettings = SmallGitSettings()  # the model that is trained when `weights` is null
    text: GitTextSettings = GitTextSettings()  # the token sequence
    classifier_weight: PositiveFloat = 0.1  # the w in the loss (text + w × heads) / (1 + w)
    as_released: bool = False  # follow the authors' released code where by default we depart from it
    training: GitTrainingSettings = GitTrainingSettings()  # the training loop
    search: SearchSettings = SearchSettings()  # decoding

    @property
    def reads_grids(self) -> bool:
        return self.weights is None and self.small.tower == "encoder"


class GitVariant(GitSettings):
    """An experiment's."""

    views: Literal["sv", "mv"] = "mv"  # one frontal image, or a frontal and another
    context: bool = False  # read the history and the indication
    classifier: bool = False  # add the 14 observations' heads as a second loss


class SeeingGit(GitVariant):
    """With the experiment's `images`, where it reads the pixels itself. Users do not set this."""

    images: ImageSettings = ImageSettings()


class GitExampleSettings(Section):
    """What an experiment's examples depend on. Users do not set this."""

    views: Literal["sv", "mv"]
    as_released: bool = False


class GitStart(Section):
    """What one experiment takes from the settings to build its model. Users do not set this."""

    as_released: bool = False
    weights: str | None = None
    small: SmallGitSettings = SmallGitSettings()
    text: GitTextSettings = GitTextSettings()
    images: ImageSettings = ImageSettings()
    views: Literal[1, 2] = 1
    context: bool = False
    classifier_weight: PositiveFloat | None = None
