"""The section `warm_start` of config.yaml. Its defaults are CvT2DistilGPT2's recipe (Nicolson et al., 2023)."""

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

from cxr_curriculum.data.imaging.settings import AugmentSettings, Side, by_name
from cxr_curriculum.evaluation.settings import Selection
from cxr_curriculum.methods.findings.settings import ToldSettings
from cxr_curriculum.methods.interface import MethodSettings
from cxr_curriculum.runtime.schema import Hardware, Section
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings

DISTILGPT2 = "distilbert/distilgpt2"


class SmallDecoderSettings(Section):
    """The GPT-2 over whole words that is trained from scratch when `weights` is null."""

    width: PositiveInt = 128  # the width of its layers
    heads: PositiveInt = 4  # attention heads, which must divide the width
    layers: PositiveInt = 2  # its layers
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1  # the dropout rate

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("`width` must be a multiple of `heads`")
        return self


class Start(Section):
    """What the model is built from."""

    # A causal language model that takes cross-attention: a hub name or a folder; null trains `small` from scratch.
    weights: Annotated[str, Field(min_length=1)] | None = DISTILGPT2
    small: SmallDecoderSettings = SmallDecoderSettings()  # the stand-in that is trained when `weights` is null
    max_tokens: Annotated[int, Field(ge=2)] = 128  # reports are cut to this length, the opening token included


class WarmStartSettings(Start, ToldSettings, MethodSettings):
    """An experiment's."""

    @model_validator(mode="after")
    def _words_are_counted_only_for_the_stand_in(self) -> Self:
        if self.weights and self.examples.min_word_count:
            raise ValueError("`examples.min_word_count` would do nothing, since the tokeniser is the checkpoint's")
        return self


class WarmStartTraining(TrainingSettings):
    epochs: PositiveInt = 50
    learning_rate: PositiveFloat = 5e-4
    rates: dict[str, PositiveFloat | None] = Field(default={"encoder": 5e-5})  # learning rates of single parts
    weight_decay: NonNegativeFloat = 0.01
    early_epochs: NonNegativeInt = 0
    patience: PositiveInt | None = 10
    selection: Selection = "cider"


class FourBeams(SearchSettings):
    beam_size: PositiveInt = 4  # beams on the test split
    batch_size: Hardware[PositiveInt] = 32


class CvtEncoder(Section):
    weights: str = "microsoft/cvt-21-384-22k"  # where training starts: a hub name, a folder or a file
    train: Literal["none", "last_stage", "all"] = "all"  # how much of it learns together with the decoder


class CvtImages(Section):
    size: Side | None = 384  # the side of the square that the encoder sees
    # How training images are varied.
    augment: Annotated[AugmentSettings, BeforeValidator(by_name)] = AugmentSettings(crop=448, rotate=5)
    centre_crop: bool = True  # validate and test on the middle crop


class WarmStartSection(WarmStartSettings):
    encoder: CvtEncoder | None = CvtEncoder()  # null means the one under `encoder`
    images: CvtImages | None = CvtImages()  # null means those under `images`
    training: WarmStartTraining = WarmStartTraining()  # the training loop
    search: FourBeams = FourBeams()  # decoding
