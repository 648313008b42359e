"""The training loop, for any model."""

from typing import Any

from pydantic import BaseModel, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cxr_curriculum.curriculum.settings import CurriculumChoice
from cxr_curriculum.evaluation.settings import Selection
from cxr_curriculum.runtime.schema import Hardware, Section


class LoopSettings(Section):
    """What every method's `training` has. A key added here reaches the loop, whichever the method."""

    epochs: PositiveInt = 30  # the step budget, in passes over the training set
    batch_size: PositiveInt = 16  # examples in each optimiser step
    micro_batch_size: Hardware[PositiveInt | None] = None  # accumulate gradients over pieces of this size
    learning_rate: PositiveFloat = 1e-4  # the optimiser's learning rate
    weight_decay: NonNegativeFloat = 0.0  # decoupled weight decay, as in AdamW
    warmup_steps: NonNegativeInt = 0  # steps over which the learning rate rises at the start
    max_gradient_norm: PositiveFloat | None = None  # clip gradients to this norm
    early_epochs: NonNegativeInt = 5  # validate more often during these first epochs, to place T finely
    early_validations: PositiveInt = 4  # validations in each early epoch
    patience: PositiveInt | None = None  # stop after this many epochs without a better validation score

    @property
    def piece_size(self) -> int:
        return self.micro_batch_size or self.batch_size


class TrainingSettings(LoopSettings):
    selection: Selection = "bleu4"  # chooses the checkpoint: `bleu4`, `nlg`, `nlg_without_meteor` or any metric


class TuningSettings(TrainingSettings):
    """For a model that can write reports before any training."""

    epochs: NonNegativeInt = 30  # passes over the training set; 0 scores the model untuned


class SearchSettings(Section):
    beam_size: PositiveInt = 1  # beams on the test split; 1 is greedy search, which validation always uses
    batch_size: Hardware[PositiveInt] = 128  # reports that are written at a time


class RunSettings(BaseModel):
    """All that one training is told, besides its files."""

    model: str  # the import path of a ReportModel
    blueprint: dict[str, Any]
    training: TuningSettings
    search: SearchSettings
    curriculum: CurriculumChoice
    seed: int
    checkpoint_seconds: float
