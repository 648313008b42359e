"""The encoder with its 14-way head, as a model for the loop: its tokens are an image's certain labels."""

import math
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxr_curriculum.encoder.head import Head, LabelledImages, auroc_table
from cxr_curriculum.encoder.settings import TuningSettings
from cxr_curriculum.runtime.devices import mixed_precision, send
from cxr_curriculum.training.protocol import Examples, Losses, ReportModel, pieces
from cxr_curriculum.training.settings import TrainingSettings

WARMUP_SHARE = 0.05
MAX_GRADIENT_NORM = 1.0
_KEYS = {
    "training.micro_batch_size": "encoder.gpu_batch_size",
    "training.learning_rate": "encoder.tuning.learning_rate",
}


def loop_settings(tuning: TuningSettings, images: int, piece_size: int) -> TrainingSettings:
    return TrainingSettings(
        **tuning.model_dump(include={"epochs", "batch_size", "learning_rate", "weight_decay"}),
        micro_batch_size=piece_size,
        rates={"head": tuning.head_learning_rate},
        schedule="linear",
        warmup_steps=round(WARMUP_SHARE * tuning.epochs * images / tuning.batch_size),
        max_gradient_norm=MAX_GRADIENT_NORM,
        early_epochs=0,
    )


class LabelledBatch(NamedTuple):
    inputs: Tensor
    positive: Tensor
    certain: Tensor


class LabelledExamples(Examples):
    """`inputs` are pixels or a stage's regions, and are indexed by the `rows` of `images`."""

    def __init__(self, inputs: np.ndarray, images: LabelledImages) -> None:
        self.inputs, self.images, self.ids = inputs, images, list(map(str, images.rows))

    def batch(self, rows: np.ndarray, device: torch.device) -> LabelledBatch:
        images, positive, certain = (column[rows] for column in self.images)
        return LabelledBatch(*(send(array, device) for array in (self.inputs[images], positive, certain)))


class Classifier(ReportModel):
    """`body` gives feature maps. The head starts by predicting each observation's prevalence."""

    def __init__(self, body: nn.Module, width: int, train: LabelledImages, piece_size: int) -> None:
        super().__init__()
        prevalence = torch.from_numpy((train.positive.sum(0) + 0.5) / (train.certain.sum(0) + 1))
        self.body = body.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.head, self.piece_size = nn.Linear(width, len(prevalence)), piece_size
        self.head.load_state_dict({"weight": torch.zeros_like(self.head.weight), "bias": prevalence.logit()})

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its pretrained statistics, so a batch gives one gradient however it is cut into pieces."""
        return super().train(False)

    def setting_name(self, name: str) -> str:
        return _KEYS.get(name, name)

    def _logits(self, inputs: Tensor) -> Tensor:
        with mixed_precision(inputs.device):
            maps = self.body(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            return self.head(maps.float().mean((2, 3)))

    def forward(self, batch: LabelledBatch) -> Losses:
        return _losses(self._logits(batch.inputs), batch.positive, batch.certain)

    @torch.no_grad()
    def logits(self, examples: LabelledExamples) -> Tensor:
        rows, device = np.arange(len(examples.ids)), self.head.weight.device
        batches = (examples.batch(rows[piece], device) for piece in pieces(len(rows), self.piece_size))
        return torch.cat([self._logits(batch.inputs) for batch in batches]).cpu()

    def validation_figures(self, validation: Examples) -> dict[str, float]:
        """The lowest loss is selected, because d2 needs calibrated probabilities."""
        assert isinstance(validation, LabelledExamples)
        logits, images = self.logits(validation), validation.images
        loss = _losses(logits, torch.tensor(images.positive), torch.tensor(images.certain)).objective.item()
        areas = auroc_table(logits.numpy(), images)["auroc"].drop_nulls().to_numpy()
        return {"score": -loss, "val_loss": loss, "val_auroc": float(areas.mean()) if len(areas) else math.nan}

    def fitted_head(self) -> Head:
        return Head(self.head.weight.numpy(force=True), self.head.bias.numpy(force=True))


def _losses(logits: Tensor, positive: Tensor, certain: Tensor) -> Losses:
    nll = F.binary_cross_entropy_with_logits(logits, positive.float(), certain.float(), reduction="none").sum(1)
    return Losses(nll, certain.sum(1), nll.sum() / certain.sum().clamp(min=1))
