"""A frozen vision-language model with an adapter. Only the adapter is saved."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.findings.reader import FindingsReader, prompt_of
from cxr_curriculum.methods.interface import TOWER
from cxr_curriculum.methods.search import search
from cxr_curriculum.methods.vlm.adapter import adapter_config, add_adapter
from cxr_curriculum.methods.vlm.attention import quicken_attention
from cxr_curriculum.methods.vlm.batches import VlmBatch, VlmSplit
from cxr_curriculum.methods.vlm.chat import chat_of
from cxr_curriculum.methods.vlm.loading import autocast, is_held_in_bf16, is_quick_in_bf16, load_network, to_fp32
from cxr_curriculum.methods.vlm.passes import CachedDecoder, report_nll
from cxr_curriculum.methods.vlm.settings import VlmStart
from cxr_curriculum.methods.vlm.tower import Tower, open_tower
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.runtime.weights import checkpoint_identity
from cxr_curriculum.training.protocol import Losses, ReportModel

log = logging.getLogger(__name__)


class Vlm(ReportModel):
    settings_key = "vlm"

    def __init__(self, start: VlmStart, reader: FindingsReader | None = None, is_finished: bool = False) -> None:
        super().__init__()
        self.start, self.reader, self.is_finished = start, reader, is_finished
        self.chat, self.network = chat_of(start), load_network(start)
        self.tower = Tower(self.network, self.chat)
        self.adapter_config = adapter_config(self.network, start.lora)
        self.adapter = add_adapter(self.network, self.adapter_config)
        self._own_tower: Tower | None = None

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        start = VlmStart.model_validate(settings)
        if start.prior and not training["prior_id"].count():
            log.warning(
                "`prior: true` adds nothing: no training study has an earlier one of its patient. "
                "Studies need dates or an order (docs/vlm.md)."
            )
        return cls(start, FindingsReader.fitted(inputs))

    def describe(self) -> dict[str, Any]:
        start = self.start
        tuning = f"LoRA rank {start.lora.rank}" if self._has_learnt else "untuned"
        return {
            "description": f"{Path(start.weights).name} ({tuning})",  # tables are shared, so without the path
            "family": "vlm",
            "pretrained": {"source": start.weights, "identity": checkpoint_identity(start.weights)},
            "settings": start.model_dump(mode="json", exclude={"weights"}),
            "adapter": self.adapter_config,
            "reader_features": self.reader and self.reader.features,
        }

    @property
    def _has_learnt(self) -> bool:
        return any(weight.any() for name, weight in self.adapter.items() if ".lora_B." in name)

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        base, features = described["pretrained"], described["reader_features"]
        start = VlmStart(weights=base["source"], **described["settings"])
        model = cls(start, FindingsReader(features) if features else None, is_finished=True)
        if base.get("identity") not in (None, checkpoint_identity(base["source"])):
            raise UserError(
                f"{base['source']} has changed since this adapter was tuned on it. Put the old files back, "
                "or run the training again."
            )
        return model

    def to(self, device: torch.device | str) -> Self:  # type: ignore[override]
        """On a CPU a finished model is in fp32, in which a report does not depend on the others of its batch."""
        device = torch.device(device)
        prefers_fp32 = not is_quick_in_bf16(device) or (self.is_finished and device.type == "cpu")
        if self.start.precision == "auto" and prefers_fp32:
            to_fp32(self.network)
        if device.type == "cpu" and self.network.dtype == torch.bfloat16:
            quicken_attention(self.network)
        return super().to(device)

    def _kept(self) -> dict[str, Tensor]:
        return {**self.adapter, **(dict(self.reader.named_buffers("reader")) if self.reader else {})}

    def state_dict(self) -> dict[str, Tensor]:  # type: ignore[override]
        return {name: tensor.detach() for name, tensor in self._kept().items()}

    @torch.no_grad()
    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # type: ignore[override]
        kept = self._kept()
        if unlike := sorted(kept.keys() ^ state.keys()):
            raise UserError(
                f"The saved adapter does not fit {self.start.weights}, as at {unlike[0]}. "
                "Use the version of transformers that it was tuned with, or run the training again."
            )
        for name, tensor in kept.items():
            tensor.copy_(state[name])

    def _features(self, pixels: np.ndarray) -> np.ndarray:
        """Compute features for an export, which has none stored, in the precision that the training's had."""
        if self._own_tower is None:
            device, is_widened = (
                self.network.device,
                self.network.dtype == torch.float32 and is_held_in_bf16(self.start),
            )
            apart = is_widened and is_quick_in_bf16(device)
            self._own_tower = open_tower(self.start.checkpoint, device) if apart else self.tower
        return np.stack([self._own_tower.features(pixels[row]) for row in range(len(pixels))])

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> VlmSplit:
        features = inputs[TOWER] if TOWER in inputs else self._features(inputs["pixels"])
        if self.reader:
            told = list(map(prompt_of, self.reader.told(table, inputs, training)))
            table = table.with_columns(told=pl.Series(told, dtype=pl.String))
        examples = VlmSplit(table, features, self.chat, self.start)
        if training and examples.cut:
            message = "%d of %d training reports are cut to `text.report_tokens`, which is %d."
            log.warning(message, examples.cut, len(table), self.start.text.report_tokens)
        return examples

    def forward(self, batch: VlmBatch) -> Losses:
        with autocast(self.network, self.start):
            nll = report_nll(self.tower, batch)
        counts = send(np.array(list(map(len, batch.answers))), nll.device)
        return Losses(nll, counts, nll.sum() / counts.sum())

    @torch.no_grad()
    def generate(self, batch: VlmBatch, beam_size: int = 1) -> list[str]:
        unread = torch.zeros(len(batch.prompts), dtype=torch.long, device=self.network.device)
        with autocast(self.network, self.start):
            decoder = CachedDecoder(self.tower, batch)
            written = search(decoder, unread, self.chat.end, self.start.text.report_tokens, beam_size)
        return list(map(self.chat.decode, written))
