"""A pretrained vision-language model, its adapter and what it is asked."""

from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    field_validator,
)

from cxr_curriculum.data.imaging.settings import AugmentSettings, ImageSettings
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.methods.findings.settings import ToldSettings
from cxr_curriculum.methods.interface import ExampleSettings
from cxr_curriculum.runtime.schema import Hardware, Section, listed
from cxr_curriculum.training.settings import SearchSettings, TuningSettings

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Stage = Literal["pixels", "states", "features"]  # of an image: before the tower, after it, and after the projector
_VIEWS = {"sv": 1, "mv": 2, "1": 1, "2": 2}  # as GIT has them, and as the command line gives them

_STAGES: dict[str, Stage] = {"none": "features", "projector": "states", "all": "pixels"}


class CheckpointSettings(Section):
    weights: Words = "HuggingFaceTB/SmolVLM-256M-Instruct"  # a hub name or a folder
    # The largest side, for a model that reads any size, unless `images.size` is set; null means the checkpoint's own.
    image_size: PositiveInt | None = None
    processor: dict[str, Any] = Field(default_factory=dict)  # keys of its `preprocessor_config.json` to override
    precision: Literal["auto", "bf16", "fp32"] = "auto"  # the number format of the frozen weights


class Checkpoint(CheckpointSettings):
    """All that an image's features depend on."""

    images: ImageSettings = ImageSettings()

    @property
    def side(self) -> int:
        """Of the images that its processor is given."""
        return self.images.size or STORED_SIZE

    @property
    def checkpoint(self) -> "Checkpoint":
        """Without what only training reads, so that runs which differ in that share their features."""
        images = self.images
        framing = images.model_copy(update={"augment": AugmentSettings(crop=images.augment.crop)})
        return Checkpoint(**{key: getattr(self, key) for key in CheckpointSettings.model_fields}, images=framing)


class LoraSettings(Section):
    rank: PositiveInt = 16  # the rank of the adapters
    alpha: PositiveFloat | None = None  # their scale; null means twice the rank
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0  # their dropout rate
    # The language model's linear layers to adapt, such as `q_proj`; null means all.
    targets: Annotated[tuple[Words, ...], BeforeValidator(listed), Field(min_length=1)] | None = None


class VlmTextSettings(Section):
    instruction: Words = "Write the findings of this chest X-ray."  # ends every prompt
    report_tokens: PositiveInt = 192  # the most tokens of a report that are learnt and written
    context_tokens: PositiveInt = 64  # the limit of the history and indication
    prior_tokens: PositiveInt = 192  # the limit of the previous report


class VlmTrainingSettings(TuningSettings):
    epochs: NonNegativeInt = 3
    learning_rate: PositiveFloat = 2e-4
    warmup_steps: NonNegativeInt = 50
    max_gradient_norm: PositiveFloat | None = 1.0
    early_epochs: NonNegativeInt = 1


class VlmSearchSettings(SearchSettings):
    batch_size: Hardware[PositiveInt] = 32


class TunedSettings(CheckpointSettings):
    lora: LoraSettings = LoraSettings()  # the adapters
    text: VlmTextSettings = VlmTextSettings()  # the prompt and its limits
    # 2 reads the frontal and the lateral, and 1 the frontal.
    views: Annotated[Literal[1, 2], BeforeValidator(lambda value: _VIEWS.get(str(value), value))] = 2
    context: bool = False  # read the history and the indication
    prior: bool = False  # read the patient's previous study and its report
    # What learns beside the adapters: `none`, the `projector`, or `all` of the tower and the projector.
    train_vision: Literal["none", "projector", "all"] = "none"
    load_in_4bit: bool = False  # hold the language model's layers in 4 bits (QLoRA); needs the extra `qlora`
    gradient_checkpointing: Hardware[bool] = False  # compute activations twice rather than keep them

    @property
    def stage(self) -> Stage:
        """How far an image gets through frozen layers alone."""
        return _STAGES[self.train_vision]


class VlmStart(TunedSettings, Checkpoint):
    """What the model is built from."""


class VlmSettings(TunedSettings, ToldSettings):
    """The section `vlm` of config.yaml, and an experiment's keys."""

    # How studies become examples; here null `images` always means `pair`, and `min_word_count` is refused.
    examples: ExampleSettings = ExampleSettings()
    training: VlmTrainingSettings = VlmTrainingSettings()  # the training loop
    search: VlmSearchSettings = VlmSearchSettings()  # decoding

    @field_validator("examples")
    @classmethod
    def _has_no_vocabulary(cls, examples: ExampleSettings) -> ExampleSettings:
        if examples.min_word_count:
            raise ValueError("`min_word_count` would do nothing, since the tokeniser is the checkpoint's")
        return examples

    @property
    def start(self) -> VlmStart:
        start = VlmStart(**{key: value for key, value in self if key in VlmStart.model_fields})
        views = 1 if self.examples.images == "single" else self.views
        return start.model_copy(update={"views": views, "image_size": start.images.size or self.image_size})


class SeeingVlm(VlmSettings):
    """With the experiment's `images`. Users do not set this."""

    images: ImageSettings = ImageSettings()
