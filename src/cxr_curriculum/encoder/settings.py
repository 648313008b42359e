"""The image encoder and its 14-way head."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from cxr_curriculum.runtime.schema import Name, Section

STAGES = 4
Depth = Literal["all", "last_stage"]
RESNET = f"{__package__}.resnet.encoder:ResNetEncoder"
RESNET_50 = "microsoft/resnet-50"
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class TuningSettings(Section):
    """For the depths `all` and `last_stage`."""

    epochs: PositiveInt = 3  # passes over the labelled images
    batch_size: PositiveInt = 32  # images in each optimiser step
    learning_rate: PositiveFloat = 1e-4  # the backbone's peak learning rate
    head_learning_rate: PositiveFloat = 1e-3  # the head's peak learning rate
    weight_decay: NonNegativeFloat = 0.01  # decoupled weight decay, as in AdamW
    seed: NonNegativeInt = 0  # the seed of the images' order; one encoder serves the runs of every seed


class CheckpointSettings(Section):
    """A ResNet-50 that was trained elsewhere, with one linear layer on top."""

    weights: str  # a file, a folder or a hub name
    labels: tuple[str, ...]  # the name of each output, in order
    # The mean that it subtracts from pixels between 0 and 1.
    mean: Annotated[tuple[float, ...], Field(min_length=1)] = IMAGENET_MEAN
    # The standard deviation that it then divides by.
    std: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = IMAGENET_STD


class EncoderSettings(Section):
    weights: str = RESNET_50  # where training starts: a hub name, a folder or a file
    kind: Name | None = None  # what reads them: `resnet`, `transformers` or your own; null tells from the weights
    # Whose labels it learns from: CheXpert's or the dataset's own; a `checkpoint` is used as it is.
    source: Literal["chexpert", "own", "checkpoint"] = "chexpert"
    depth: Literal["all", "last_stage", "head"] = "all"  # how much of it learns from those labels
    train: Literal["none", "last_stage", "all"] = "none"  # how much of it goes on learning, with the decoder
    gpu_batch_size: PositiveInt = 64  # images on a GPU at a time; larger training batches are accumulated
    tuning: TuningSettings = TuningSettings()  # fine-tuning, at the depths `all` and `last_stage`
    checkpoint: CheckpointSettings | None = None  # a ResNet-50 classifier trained elsewhere, for `source: checkpoint`

    @property
    def start(self) -> str:
        """The weights that are read."""
        return (self.checkpoint or self).weights

    @model_validator(mode="after")
    def _checkpoint_goes_with_its_source(self) -> Self:
        if (self.source == "checkpoint") != (self.checkpoint is not None):
            raise ValueError("set both `source: checkpoint` and `checkpoint: {weights: …, labels: […]}`, or neither")
        return self
