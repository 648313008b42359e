"""Our own recipe, `best`. The defaults were chosen on IU X-Ray's validation split."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.methods.interface import ExampleSettings
from cxr_curriculum.methods.lstm.settings import LstmSettings
from cxr_curriculum.runtime.schema import Section
from cxr_curriculum.training.settings import LoopSettings


class DrafterSettings(LstmSettings):
    width: PositiveInt = 128


class BestTraining(LoopSettings):
    """It has no `selection` or `keep`: the drafter is selected on its likelihood."""

    epochs: PositiveInt = 18
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 4e-3
    early_epochs: NonNegativeInt = 0


class WritingSettings(Section):
    drafts: Annotated[int, Field(ge=1, le=256)] = 64  # drafts of each style; as many again stand in for the reference
    revisions: Annotated[int, Field(ge=0, le=32)] = 8  # rounds of revision


class BestSettings(Section):
    stage: Annotated[int, Field(ge=1, le=4)] = 2  # the encoder's stage whose maps are read
    # The number of writing styles that the training reports are sorted into.
    styles: Annotated[int, Field(ge=1, le=128)] = 32
    model: DrafterSettings = DrafterSettings()  # the LSTM that writes the drafts
    training: BestTraining = BestTraining()  # the LSTM's training
    writing: WritingSettings = WritingSettings()  # how a report is made from drafts
    # The weight penalty of the findings' head; null chooses it by the validation loss.
    penalty: PositiveFloat | None = None
    # The probability above which a finding is stated, such as `{Lung Opacity: 0.3}`; others come from validation.
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)

    @field_validator("thresholds")
    @classmethod
    def _of_known_findings(cls, thresholds: dict[str, float]) -> dict[str, float]:
        if unknown := [name for name in thresholds if name not in ABNORMAL]:
            raise ValueError(f"`{unknown[0]}` is no finding. Choose from {', '.join(ABNORMAL)}")
        return thresholds


class ConsensusSettings(BestSettings):
    """An experiment's. Its examples are CMCL's, and by default as `cmcl.examples` says."""

    examples: ExampleSettings = ExampleSettings()  # how studies become examples; by default as under `cmcl`
