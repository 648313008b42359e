"""The sections `r2gen` and `r2gen_cmn` of config.yaml. Their defaults are those of the authors' scripts."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cxr_curriculum.data.imaging.settings import AugmentSettings, by_name
from cxr_curriculum.methods.findings.settings import ToldSettings
from cxr_curriculum.methods.interface import MethodSettings
from cxr_curriculum.runtime.schema import Section
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings

Rate = Annotated[float, Field(ge=0, lt=1)]
Memory = Literal["none", "relational", "shared"]


class Shape(Section):
    width: Annotated[int, Field(ge=2, multiple_of=2)] = 512  # the width of embeddings and hidden states
    heads: PositiveInt = 8  # attention heads
    layers: PositiveInt = 3  # layers over the regions, and as many over the text
    feed_forward: PositiveInt = 512  # the inner width of each layer's feed-forward network
    dropout: Rate = 0.1  # the dropout rate inside the transformer
    region_dropout: Rate = 0.5  # the dropout rate of the projected regions
    # Reports are cut to this length; null means 100 on MIMIC-CXR and CheXpert Plus, else 60.
    max_tokens: Annotated[int, Field(ge=2)] | None = None
    ranking: Literal["total", "mean"] = "total"  # beam search prefers this log-probability of a report's tokens

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"`width` ({self.width}) must be a multiple of `heads` ({self.heads})")
        return self


class RelationalShape(Shape):
    slots: PositiveInt = 3  # rows of the relational memory, which `transformer` lacks


class SharedShape(Shape):
    slots: PositiveInt = 2048  # rows of the memory that regions and words share
    nearest: PositiveInt = 32  # slots that each region or word reads

    @model_validator(mode="after")
    def _enough_slots(self) -> Self:
        if self.nearest > self.slots:
            raise ValueError(f"`nearest` ({self.nearest}) cannot exceed `slots` ({self.slots})")
        return self


class Architecture(Shape):
    """What a model of any of the three kinds is built from. Users do not set this."""

    memory: Memory
    slots: NonNegativeInt = 0
    nearest: NonNegativeInt = 0


class TransformerSettings(ToldSettings, MethodSettings):
    model: Shape = Shape()  # the network's shape


class R2GenSettings(TransformerSettings):
    model: RelationalShape = RelationalShape()  # the network's shape


class R2GenCmnSettings(TransformerSettings):
    model: SharedShape = SharedShape()  # the network's shape


class R2GenTraining(TrainingSettings):
    # Passes over the training set; null means 30 on MIMIC-CXR and CheXpert Plus, else 100.
    epochs: PositiveInt | None = None  # type: ignore[assignment]
    rates: dict[str, PositiveFloat | None] = Field(default={"encoder": 5e-5})  # learning rates of single parts
    optimiser: Literal["adamw", "adam", "amsgrad", "sgd", "adafactor"] = "amsgrad"  # the optimiser
    weight_decay: NonNegativeFloat = 5e-5  # an L2 penalty under `amsgrad`
    schedule: Literal["constant", "linear", "cosine", "step"] = "step"  # how the rates fall
    step_epochs: PositiveInt | None = None  # the epochs between two falls; null means the authors' for the dataset
    # What each fall multiplies the rates by; null means the authors' for the dataset.
    step_factor: Annotated[float, Field(gt=0, le=1)] | None = None  # type: ignore[assignment]
    max_gradient_value: PositiveFloat | None = 0.1  # clip each element of the gradients to this size
    patience: PositiveInt | None = 51  # stop after this many epochs without a better validation score
    validation_beam_size: PositiveInt = 3  # beams on the validation split


class R2GenCmnTraining(R2GenTraining):
    learning_rate: PositiveFloat = 5e-4  # the optimiser's learning rate
    rates: dict[str, PositiveFloat | None] = Field(default={"encoder": 1e-4})  # learning rates of single parts
    betas: tuple[Rate, Rate] = (0.9, 0.98)  # how slowly Adam's two averages forget
    max_gradient_value: PositiveFloat | None = None  # clip each element of the gradients to this size


class ThreeBeams(SearchSettings):
    beam_size: PositiveInt = 3  # beams on the test split


class R2GenEncoder(Section):
    weights: str = "microsoft/resnet-101"  # where training starts: a hub name, a folder or a file
    train: Literal["none", "last_stage", "all"] = "all"  # how much of it learns together with the decoder


class R2GenImages(Section):
    # How training images are varied.
    augment: Annotated[AugmentSettings, BeforeValidator(by_name)] = AugmentSettings(crop=True, flip=True)


class Recipe(Section):
    encoder: R2GenEncoder | None = R2GenEncoder()  # null means the one under `encoder`
    images: R2GenImages | None = R2GenImages()  # null means those under `images`
    search: ThreeBeams = ThreeBeams()  # decoding


class R2GenSection(Recipe, R2GenSettings):
    training: R2GenTraining = R2GenTraining()  # the training loop


class R2GenCmnSection(Recipe, R2GenCmnSettings):
    training: R2GenCmnTraining = R2GenCmnTraining()  # the training loop
