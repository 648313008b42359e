"""Fine-tunes the encoder with its head, keeps the epoch with the lowest validation loss, and resumes after a kill."""

import logging
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxr_curriculum.encoder.head import Head, LabelledImages, auroc_table
from cxr_curriculum.encoder.settings import TuningSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.checkpoints import load_checkpoint, save_checkpoint
from cxr_curriculum.runtime.devices import mixed_precision
from cxr_curriculum.runtime.progress import Meter

log = logging.getLogger(__name__)

SAVE_SECONDS = 120.0
WARMUP_SHARE = 0.05
MAX_GRADIENT_NORM = 1.0


def _split(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return np.split(rows, range(size, len(rows), size))


class Classifier(nn.Module):
    """`body` gives feature maps. The head starts by predicting each observation's prevalence."""

    def __init__(self, body: nn.Module, width: int, train: LabelledImages) -> None:
        super().__init__()
        self.body = body
        prevalence = torch.from_numpy((train.positive.sum(0) + 0.5) / (train.certain.sum(0) + 1))
        self.weight = nn.Parameter(torch.zeros(len(prevalence), width))
        self.bias = nn.Parameter(prevalence.logit().float())

    def forward(self, inputs: Tensor) -> Tensor:
        with mixed_precision(inputs.device):
            maps = self.body(inputs)
        return F.linear(maps.float().mean((2, 3)), self.weight, self.bias)

    def head(self) -> Head:
        return Head(self.weight.numpy(force=True), self.bias.numpy(force=True))


class Tuning:
    """One fine-tuning. `inputs` is indexed by the `rows` of `train` and `val`, `piece_size` images at a time."""

    def __init__(
        self,
        model: Classifier,
        inputs: np.ndarray,
        train: LabelledImages,
        val: LabelledImages,
        settings: TuningSettings,
        device: torch.device,
        piece_size: int,
    ) -> None:
        # Batch norm keeps its pretrained statistics, so a batch gives one gradient however it is cut into pieces.
        self.model = model.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.inputs, self.train, self.val = inputs, train, val
        self.settings, self.device, self.piece_size = settings, device, piece_size
        self.optimiser = torch.optim.AdamW(model.body.parameters(), weight_decay=settings.weight_decay, fused=True)
        self.optimiser.add_param_group({"params": [model.weight, model.bias], "weight_decay": 0.0})
        self.steps_per_epoch = math.ceil(len(train.rows) / settings.batch_size)
        self.steps = settings.epochs * self.steps_per_epoch
        self.step = 0
        self.curve: list[dict[str, float | None]] = []
        self.best: dict[str, Tensor] = {}
        self.best_loss = math.inf

    def run(self, state: Path) -> None:
        """Leaves the model at its best epoch. `state` is saved on a timer, and continued from if it is whole."""
        if earlier := load_checkpoint(state):
            self._restore(*earlier)
        saved = time.monotonic()
        with Meter(total=self.steps, initial=self.step, desc="Tuning the encoder", unit="step") as bar:
            for batch in self._remaining_batches():
                self._learn(batch)
                self.step += 1
                bar.update()
                if self.step % self.steps_per_epoch == 0:
                    self._validate()
                if time.monotonic() - saved > SAVE_SECONDS:
                    self._save(state)
                    saved = time.monotonic()
        self.model.load_state_dict(self.best)

    @torch.no_grad()
    def validation_logits(self) -> Tensor:
        pieces = _split(np.arange(len(self.val.rows)), self.piece_size)
        return torch.cat([self._logits(self.val, piece) for piece in pieces])

    def _remaining_batches(self) -> Iterator[np.ndarray]:
        for epoch in range(self.step // self.steps_per_epoch, self.settings.epochs):
            order = np.random.default_rng([self.settings.seed, epoch]).permutation(len(self.train.rows))
            yield from _split(order, self.settings.batch_size)[self.step % self.steps_per_epoch :]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)

    def _logits(self, images: LabelledImages, chosen: np.ndarray) -> Tensor:
        return self.model(self._tensor(self.inputs[images.rows[chosen]]))

    def _summed_loss(self, logits: Tensor, positive: np.ndarray, certain: np.ndarray) -> Tensor:
        targets, weights = self._tensor(positive).float(), self._tensor(certain).float()
        return F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")

    def _learn(self, batch: np.ndarray) -> None:
        """One step, at a rate that rises linearly and then falls linearly."""
        share = min(1.0, (self.step + 1) / (WARMUP_SHARE * self.steps)) * (1 - self.step / self.steps)
        body, head = self.optimiser.param_groups
        body["lr"], head["lr"] = share * self.settings.learning_rate, share * self.settings.head_learning_rate
        self.optimiser.zero_grad()
        labels = max(1, int(self.train.certain[batch].sum()))
        for piece in _split(batch, self.piece_size):
            logits = self._logits(self.train, piece)
            (self._summed_loss(logits, self.train.positive[piece], self.train.certain[piece]) / labels).backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.optimiser.step()

    def _validate(self) -> None:
        logits, labels = self.validation_logits(), max(1, int(self.val.certain.sum()))
        loss = self._summed_loss(logits, self.val.positive, self.val.certain).item() / labels
        if not math.isfinite(loss):
            raise UserError("Fine-tuning the encoder diverged. Lower `encoder.tuning.learning_rate`.")
        scores = auroc_table(logits.cpu().numpy(), self.val)["auroc"].drop_nulls().to_numpy()
        epoch, auroc = self.step // self.steps_per_epoch, float(scores.mean()) if len(scores) else None
        log.info("Epoch %d: validation loss %.5f, mean AUROC %s.", epoch, loss, auroc and round(auroc, 4))
        self.curve.append({"epoch": epoch, "step": self.step, "val_loss": loss, "val_auroc": auroc})
        if loss < self.best_loss:
            self.best_loss = loss
            self.best = {key: value.to("cpu", copy=True) for key, value in self.model.state_dict().items()}

    def _save(self, path: Path) -> None:
        progress = (self.step, self.curve, self.best, self.best_loss)
        save_checkpoint((self.model.state_dict(), self.optimiser.state_dict(), progress), path)

    def _restore(self, model: dict[str, Tensor], optimiser: dict[str, Any], progress: tuple[Any, ...]) -> None:
        self.model.load_state_dict(model)
        self.optimiser.load_state_dict(optimiser)
        self.step, self.curve, self.best, self.best_loss = progress
        log.info("Resuming at step %d of %d.", self.step, self.steps)
