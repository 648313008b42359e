"""The training loop, for any model."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from cxr_curriculum.evaluation.settings import Selection
from cxr_curriculum.runtime.schema import Hardware, Section


class TrainingSettings(Section):
    epochs: PositiveInt = 30  # the step budget, in passes over the training set
    batch_size: PositiveInt = 16
    micro_batch_size: Hardware[PositiveInt | None] = None  # accumulate gradients over pieces of this size
    learning_rate: PositiveFloat = 1e-4
    weight_decay: NonNegativeFloat = 0.0  # decoupled, as in AdamW
    warmup_steps: NonNegativeInt = 0
    max_gradient_norm: PositiveFloat | None = None
    early_epochs: NonNegativeInt = 5  # validate more often during these, to place T finely
    early_validations: PositiveInt = 4  # per epoch
    patience: PositiveInt | None = None  # passes without a better validation score before stopping
    selection: Selection = "bleu4"  # or nlg, nlg_without_meteor, or any metric's name

    @property
    def piece_size(self) -> int:
        return self.micro_batch_size or self.batch_size


class TuningSettings(TrainingSettings):
    """For a model that can write reports before any training."""

    epochs: NonNegativeInt = 30  # 0 only validates it


class SearchSettings(Section):
    beam_size: PositiveInt = 1  # on the test split; 1 is greedy search, which validation always uses
    batch_size: Hardware[PositiveInt] = 128
