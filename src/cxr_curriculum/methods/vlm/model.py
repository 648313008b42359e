"""A frozen vision-language model with an adapter. Only what learns is saved."""

import copy
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.findings.reader import FindingsReader, prompt_of
from cxr_curriculum.methods.interface import TOWER
from cxr_curriculum.methods.search import sample, search
from cxr_curriculum.methods.tokens import chosen, target_tokens
from cxr_curriculum.methods.vlm.adapter import adapter_config, add_adapter, learning_weights, switch_off
from cxr_curriculum.methods.vlm.attention import quicken_attention
from cxr_curriculum.methods.vlm.batches import VlmBatch, VlmSplit
from cxr_curriculum.methods.vlm.chat import chat_of
from cxr_curriculum.methods.vlm.loading import (
    autocast,
    held_dtype,
    is_held_in_bf16,
    is_quick_in_bf16,
    load_network,
    to_fp32,
)
from cxr_curriculum.methods.vlm.memory import checkpoint_activations, quantise
from cxr_curriculum.methods.vlm.passes import CachedDecoder, drawn_logits, scored_answers, writable
from cxr_curriculum.methods.vlm.settings import VlmStart
from cxr_curriculum.methods.vlm.tower import Computed, Tower, open_tower
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.runtime.weights import checkpoint_identity
from cxr_curriculum.training.protocol import Losses, ReportModel, Samples

log = logging.getLogger(__name__)


class Vlm(ReportModel):
    settings_key = "vlm"

    def __init__(
        self,
        start: VlmStart,
        reader: FindingsReader | None = None,
        is_finished: bool = False,
        layers: int | None = None,
    ) -> None:
        """`layers` keeps only so many of the language model's, for a trial."""
        super().__init__()
        self.start, self.reader, self.is_finished = start, reader, is_finished
        self.chat, self.network = chat_of(start), load_network(start, layers)
        self.tower = Tower(self.network, self.chat)
        self.adapter_config = adapter_config(self.network, start.lora)
        add_adapter(self.network, self.adapter_config)
        if start.train_vision != "none":
            self.tower.thaw(encoder_too=start.train_vision == "all")
        self.learning = learning_weights(self.network)
        if start.gradient_checkpointing:
            checkpoint_activations(self.network if start.train_vision == "all" else self.network.get_decoder())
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
        vision = {"none": "", "projector": " and its projector", "all": " and its tower"}[start.train_vision]
        tuning = f"LoRA rank {start.lora.rank}{vision}" if self._has_learnt else "untuned"
        tuning += ", in 4 bits" if start.load_in_4bit else ""
        return {
            "description": f"{Path(start.weights).name} ({tuning})",  # tables are shared, so without the path
            "family": "vlm",
            "pretrained": {"source": start.weights, "identity": checkpoint_identity(start.weights)},
            "settings": start.model_dump(mode="json", exclude={"weights"}),
            "adapter": self.adapter_config,
            "reader_features": self.reader and self.reader.features,
        } | ({"libraries": ["bitsandbytes"]} if start.load_in_4bit else {})

    @property
    def _has_learnt(self) -> bool:
        return any(weight.any() for name, weight in self.learning.items() if ".lora_B." in name)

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
        if self.start.load_in_4bit:
            quantise(self.network, device)
        prefers_fp32 = not is_quick_in_bf16(device) or (self.is_finished and device.type == "cpu")
        if self.start.precision == "auto" and prefers_fp32:
            to_fp32(self.network)
        if device.type == "cpu" and held_dtype(self.network) == torch.bfloat16:
            quicken_attention(self.network)
        return super().to(device)

    def train(self, mode: bool = True) -> Self:
        """The tower sees an image alike in training and outside it."""
        super().train(mode)
        for module in (self.tower.encoder, *self.tower.projectors):
            module.eval()
        return self

    def parts(self) -> dict[str, nn.Module]:
        projecting = {id(each) for module in self.tower.projectors for each in module.parameters()}
        seeing = set(map(id, self.tower.encoder.parameters()))
        parts: dict[str, nn.ParameterList] = defaultdict(nn.ParameterList)
        for each in self.learning.values():  # Qwen's projector lies within its tower
            name = "projector" if id(each) in projecting else "encoder" if id(each) in seeing else "decoder"
            parts[name].append(each)
        return dict(parts)

    def _kept(self) -> dict[str, Tensor]:
        return {**self.learning, **(dict(self.reader.named_buffers("reader")) if self.reader else {})}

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

    def _features(self, pixels: Any) -> np.ndarray | Computed:
        """For a tower that learns, and for an export, which has none stored: in the precision of the training's."""
        if self.start.stage == "pixels":
            return Computed(self.tower, pixels, "pixels")
        if self._own_tower is None:
            device = self.network.device
            is_widened = held_dtype(self.network) == torch.float32 and is_held_in_bf16(self.start)
            apart = is_widened and is_quick_in_bf16(device)
            self._own_tower = open_tower(self.start.checkpoint, device) if apart else self.tower
        return Computed(self._own_tower, pixels, self.start.stage)[range(len(pixels))]

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> VlmSplit:
        features = inputs[TOWER] if TOWER in inputs else self._features(inputs["pixels"])
        if self.reader:
            told = list(map(prompt_of, self.reader.told(table, inputs, training)))
            table = table.with_columns(told=pl.Series(told, dtype=pl.String))
        examples = VlmSplit(table, features, inputs.get("pixels"), self.tower, self.start)
        if training and examples.cut:
            message = "%d of %d training reports are cut to `text.report_tokens`, which is %d."
            log.warning(message, examples.cut, len(table), self.start.text.report_tokens)
        return examples

    def seen(self, batch: VlmBatch) -> VlmBatch:
        """The batch with its images taken the rest of the way, through the tower or the projector."""
        if batch.stage == "features":
            return batch
        features = self.tower.features(torch.cat(batch.features), batch.stage)
        return replace(batch, features=list(features.split(list(map(len, batch.features)))), stage="features")

    def forward(self, batch: VlmBatch) -> Losses:
        with autocast(self.network, self.start):
            passes = scored_answers(self.tower, self.seen(batch))
        nll = passes[0].nll.new_zeros(len(batch.answers))
        for scored in passes:
            nll = nll.index_add(0, scored.reports, scored.nll)
        counts = send(np.array(list(map(len, batch.answers))), nll.device)
        return Losses(nll, counts, nll.sum() / counts.sum(), partial(target_tokens, passes, self.chat.spell))

    @torch.no_grad()
    def generate(self, batch: VlmBatch, beam_size: int = 1) -> list[str]:
        unread = torch.zeros(len(batch.prompts), dtype=torch.long, device=self.network.device)
        with autocast(self.network, self.start):
            decoder = CachedDecoder(self.tower, self.seen(batch))
            written = search(decoder, unread, self.chat.end, self.start.text.report_tokens, beam_size)
        return list(map(self.chat.decode, written))

    @torch.no_grad()
    def sample(self, batch: VlmBatch, count: int, temperature: float) -> Samples:
        unread = torch.zeros(len(batch.prompts) * count, dtype=torch.long, device=self.network.device)
        with autocast(self.network, self.start):
            decoder = CachedDecoder(self.tower, self.seen(batch), count)
            drawn = sample(decoder, unread, self.chat.end, self.start.text.report_tokens, temperature)
        return Samples(list(map(self.chat.decode, drawn)), drawn)

    def log_probabilities(self, batch: VlmBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        with autocast(self.network, self.start):
            logits = drawn_logits(self.tower, self.seen(batch), samples.choices)
        return chosen(writable(self.tower, logits), samples.choices, temperature)

    def reference(self) -> Callable[[VlmBatch, Samples, float], tuple[Tensor, Tensor]]:
        """A twin on the very same frozen tensors, with its adapter off or, after an earlier stage, as that left it."""
        frozen = [each for each in self.parameters() if not each.requires_grad]
        twin = copy.deepcopy(self, {id(each): each for each in (self.chat, *frozen, *self.buffers())})
        if not self._has_learnt:
            switch_off(twin.network)
        return twin.requires_grad_(False).eval().log_probabilities
