"""Any method that reads an encoder's features, with that encoder inside its training."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from cxr_curriculum.curriculum.settings import DifficultySettings
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.methods.interface import Method
from cxr_curriculum.training.settings import TrainingSettings

ENCODER_RATE = 1e-4  # at most, unless `training.rates.encoder` is set: a small decoder's rate would wipe the weights


class Design(BaseModel):
    """How a decoder and an encoder are joined. It is stored in model.json."""

    decoder: str  # the import path of a ReportModel
    features: tuple[str, ...]  # which the encoder gives it: pooled, regions or grids
    grid_stage: int | None = None
    train: Literal["none", "last_stage", "all"]
    images: ImageSettings
    encoder_name: str


class EndToEndStart(BaseModel):
    design: Design
    blueprint: Any  # the decoder's: a settings object or a dict


@dataclass(frozen=True)
class EndToEndMethod:
    """Stands in for a `Method`, which answers all that is not defined here."""

    decoding: Method
    design: Design
    encoder: str  # the import path of its class
    stores_frozen_stages: bool  # so that they are computed once

    model = f"{__package__}.model:EndToEndModel"
    describes_itself = True

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "decoding"), name)

    def needs(self, settings: Any) -> tuple[str, ...]:
        """The model starts from the stored features, but for the regions, which would take much disk."""
        features = self.design.features
        others = (need for need in self.decoding.needs(settings) if need not in features)
        stored = [need for need in features if need != "regions"] + (["maps"] if self.stores_frozen_stages else [])
        return ("radiographs", "backbone", *(f"frozen_{need}" for need in stored), *others)

    def loads(self, settings: Any) -> tuple[str, ...]:
        return (self.decoding.model, self.encoder, *self.decoding.loads(settings))

    def blueprint(self, settings: Any, difficulty: DifficultySettings) -> EndToEndStart:
        return EndToEndStart(design=self.design, blueprint=self.decoding.blueprint(settings, difficulty))

    def training(self, settings: Any) -> TrainingSettings:
        training = self.decoding.training(settings)
        if self.design.train == "none":
            return training
        rates = {"encoder": min(ENCODER_RATE, training.learning_rate)} | training.rates
        return training.model_copy(update={"rates": rates})

    def parts(self, settings: Any) -> tuple[str, ...] | None:
        parts = self.decoding.parts(settings)
        return parts if parts is None or self.design.train == "none" else ("encoder", *parts)

    def card(self, settings: Any) -> dict[str, Any]:
        return self.decoding.card(settings) | ({"framing": "centre-cropped"} if self.design.images.centre_crop else {})
