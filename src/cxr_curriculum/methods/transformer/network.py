"""The encoder-decoder, with either memory or with none."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import torch
from torch import Tensor, nn

from cxr_curriculum.methods.transformer.layers import Attention, Dropout, Norm, feed_forward, sinusoids
from cxr_curriculum.methods.transformer.packing import Groups, PackedTexts
from cxr_curriculum.methods.transformer.relational import Condition, ConditionalNorm, RelationalMemory
from cxr_curriculum.methods.transformer.settings import Architecture
from cxr_curriculum.methods.transformer.shared import Recall, SharedMemory


@dataclass
class Encoded:
    """All that the text is written from."""

    regions: list[
        tuple[Tensor, Tensor]
    ]  # each text layer's keys and values: (studies, heads, regions, width of a head)
    recall: Recall | None
    told: Tensor | None  # (studies, width), added to every word


class History(Protocol):
    """How tokens see those before them."""

    groups: Groups
    visible: Tensor

    def extended(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """All of a layer's keys and values, given those of the present tokens."""
        ...


class WholeTexts:
    """The history in teacher forcing, where all tokens are present."""

    def __init__(self, groups: Groups) -> None:
        self.groups = groups
        self.visible = torch.ones(groups.size, groups.size, dtype=torch.bool, device=groups.places.device).tril()

    def extended(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        return keys, values


class RegionLayer(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norms = nn.ModuleList(Norm(shape.width) for _ in range(2))
        self.attention = Attention(shape.width, shape.heads, shape.dropout)
        self.feed_forward = feed_forward(shape.width, shape.feed_forward, shape.dropout)
        self.dropout = Dropout(shape.dropout)

    def forward(self, states: Tensor) -> Tensor:
        attention, normed = self.attention, self.norms[0](states)
        mixed = attention(attention.query(normed), *attention.keys_and_values(normed))
        states = states + self.dropout(attention.output(mixed))
        return states + self.dropout(self.feed_forward(self.norms[1](states)))


class TextLayer(nn.Module):
    def __init__(self, shape: Architecture, number: int) -> None:
        super().__init__()
        norm = partial(ConditionalNorm, slots=shape.slots) if shape.memory == "relational" else Norm
        self.norms = nn.ModuleList(norm(shape.width) for _ in range(3))
        self.attention, self.cross_attention = (Attention(shape.width, shape.heads, shape.dropout) for _ in range(2))
        self.feed_forward = feed_forward(shape.width, shape.feed_forward, shape.dropout)
        self.dropout, self.number = Dropout(shape.dropout), number

    def forward(
        self, states: Tensor, history: History, encoded: Encoded, by_study: Groups, condition: Condition | None
    ) -> Tensor:
        own, cross, normed = self.attention, self.cross_attention, self.norms[0](states, condition)
        queries, keys, values = (history.groups.padded(part(normed)) for part in (own.query, own.key, own.value))
        mixed = own(queries, *history.extended(self.number, own.split(keys), own.split(values)), history.visible)
        states = states + self.dropout(own.output(history.groups.rows(mixed)))

        queries = by_study.padded(cross.query(self.norms[1](states, condition)))
        states = states + self.dropout(cross.output(by_study.rows(cross(queries, *encoded.regions[self.number]))))
        return states + self.dropout(self.feed_forward(self.norms[2](states, condition)))


class Network(nn.Module):
    def __init__(self, shape: Architecture, features: int, words: int) -> None:
        super().__init__()
        width, heads, slots, dropout = shape.width, shape.heads, shape.slots, shape.dropout
        self.projection = nn.Sequential(nn.Linear(features, width), nn.ReLU(), Dropout(shape.region_dropout))
        self.region_layers = nn.ModuleList(RegionLayer(shape) for _ in range(shape.layers))
        self.text_layers = nn.ModuleList(TextLayer(shape, number) for number in range(shape.layers))
        self.region_norm, self.text_norm = Norm(width), Norm(width)
        self.embedding, self.output = nn.Embedding(words, width), nn.Linear(width, words)
        nn.init.xavier_uniform_(self.embedding.weight)
        self.relational = RelationalMemory(width, heads, slots, dropout) if shape.memory == "relational" else None
        self.shared = SharedMemory(width, heads, slots, shape.nearest, dropout) if shape.memory == "shared" else None
        self.width, self.dropout = width, Dropout(dropout)

    def encode(self, regions: Tensor, told: Tensor | None = None) -> Encoded:
        states, recall = self.projection(regions), self.shared.recall() if self.shared else None
        if recall:  # of the three, only R2GenCMN is told where each region lies
            positions = torch.arange(states.shape[1], device=states.device)
            states = self.dropout(recall(states) + sinusoids(positions, self.width))
        for layer in self.region_layers:
            states = layer(states)
        states = self.region_norm(states)
        crossing = (layer.cross_attention for layer in self.text_layers if isinstance(layer, TextLayer))
        return Encoded([attention.keys_and_values(states) for attention in crossing], recall, told)

    def embedded(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.dropout(self.embedding(tokens) * math.sqrt(self.width) + sinusoids(positions, self.width))

    def next_logits(
        self, words: Tensor, history: History, encoded: Encoded, by_study: Groups, condition: Condition | None
    ) -> Tensor:
        states = encoded.recall(words) if encoded.recall else words
        if encoded.told is not None:
            states = states + encoded.told.index_select(0, by_study.places // by_study.size)
        for layer in self.text_layers:
            states = layer(states, history, encoded, by_study, condition)
        return self.output(self.text_norm(states))

    def forward(self, encoded: Encoded, texts: PackedTexts) -> Tensor:
        """The logits of every target token."""
        words, prefixes, condition = self.embedded(texts.inputs, texts.positions), texts.prefixes, None
        if self.relational:
            condition = self.relational(self.embedded(prefixes.tokens, prefixes.positions), prefixes)
        return self.next_logits(words, WholeTexts(texts.by_text), encoded, texts.by_study, condition)
