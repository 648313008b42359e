"""The training loop, for any model."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cxr_curriculum.curriculum.settings import CurriculumChoice
from cxr_curriculum.evaluation.settings import Selection
from cxr_curriculum.runtime.schema import Hardware, Section
from cxr_curriculum.training.objectives.settings import ObjectiveChoice

Share = Annotated[float, Field(ge=0, lt=1)]


class LoopSettings(Section):
    """What every method's `training` has. A key added here reaches the loop, whichever the method."""

    epochs: PositiveInt = 30  # the step budget, in passes over the training set
    batch_size: PositiveInt = 16  # examples in each optimiser step
    micro_batch_size: Hardware[PositiveInt | None] = None  # accumulate gradients over pieces of this size
    learning_rate: PositiveFloat = 1e-4  # the optimiser's learning rate
    # The learning rates of single parts of the model, such as `{encoder: 5.0e-5}`.
    rates: dict[str, PositiveFloat | None] = Field(default_factory=dict)
    optimiser: Literal["adamw", "adam", "amsgrad", "sgd", "adafactor"] = "adamw"  # `sgd` has momentum 0.9
    betas: tuple[Share, Share] = (0.9, 0.999)  # how slowly the two averages of the three Adams forget
    weight_decay: NonNegativeFloat = 0.0  # decoupled under `adamw` and `adafactor`, and otherwise an L2 penalty
    schedule: Literal["constant", "linear", "cosine", "step"] = "constant"  # how the rates fall after the warm-up
    step_epochs: PositiveInt | None = None  # under `step`, the epochs between two falls; null means half of them
    step_factor: Annotated[float, Field(gt=0, le=1)] = 0.1  # under `step`, what each fall multiplies the rates by
    warmup_steps: NonNegativeInt = 0  # steps over which the learning rate rises at the start
    max_gradient_norm: PositiveFloat | None = None  # clip gradients to this norm
    max_gradient_value: PositiveFloat | None = None  # clip each element of the gradients to this size
    early_epochs: NonNegativeInt = 5  # validate more often during these first epochs, to place T finely
    early_validations: PositiveInt = 4  # validations in each early epoch
    validation_beam_size: PositiveInt = 1  # beams on the validation split; 1 is greedy search
    patience: PositiveInt | None = None  # stop after this many epochs without a better validation score

    @property
    def piece_size(self) -> int:
        return self.micro_batch_size or self.batch_size

    @property
    def part_rates(self) -> dict[str, float]:
        return {part: rate for part, rate in self.rates.items() if rate}

    @property
    def unread(self) -> dict[str, str]:
        """The keys that do nothing under the others, each with what would make it count."""
        steps = {} if self.schedule == "step" else dict.fromkeys(("step_epochs", "step_factor"), "`schedule: step`")
        return steps | ({"betas": "one of the Adams"} if self.optimiser in ("sgd", "adafactor") else {})

    @property
    def epochs_per_step(self) -> int:
        return self.step_epochs or max(1, (self.epochs + 1) // 2)


class TrainingSettings(LoopSettings):
    selection: Selection = "bleu4"  # chooses the checkpoint: `bleu4`, `nlg`, `nlg_without_meteor` or any metric
    keep: Literal["best", "last"] = "best"  # the checkpoint that scored best on validation, or the run's last


class TuningSettings(TrainingSettings):
    """For a model that can write reports before any training."""

    epochs: NonNegativeInt = 30  # passes over the training set; 0 scores the model untuned


class SearchSettings(Section):
    beam_size: PositiveInt = 1  # beams on the test split; 1 is greedy search
    batch_size: Hardware[PositiveInt] = 128  # reports that are written at a time


class Start(Section):
    """The earlier stage that a run starts from: an export, or else the run's input files `start_…`."""

    model: str  # the import path of a ReportModel
    export: Hardware[Path | None] = None
    digest: str = ""  # of the export's weights


class RunSettings(BaseModel):
    """All that one training is told, besides its files."""

    model: str  # the import path of a ReportModel
    blueprint: dict[str, Any]
    training: TuningSettings
    search: SearchSettings
    curriculum: CurriculumChoice
    objective: ObjectiveChoice = ObjectiveChoice()
    start: Start | None = None
    seed: int
    checkpoint_seconds: float
