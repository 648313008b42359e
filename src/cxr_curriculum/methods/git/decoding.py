"""Cached decoding of a batch whose prompts differ in length."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.methods.git.packing import PackedText, split_heads
from cxr_curriculum.methods.git.transformer import DecoderLayer, Git
from cxr_curriculum.runtime.devices import send


class Cache:
    """Columns hold the image, the prompts padded to one length, then the new tokens.

    A row of the search lives in a slot. When rows leave or beams fork, only those that need another slot are
    copied: at GIT-base's size a slot holds 20 MB.
    """

    def __init__(self, prompt_lengths: Tensor, image_tokens: int, longest_prompt: int, room: int, heads: int) -> None:
        self.heads = heads
        self.filled = image_tokens + longest_prompt
        columns = torch.arange(self.filled + room, device=prompt_lengths.device)
        self.visible = (columns < image_tokens + prompt_lengths[:, None]) | (columns >= self.filled)
        self.positions = prompt_lengths.clone()  # of each slot's next token in its own text
        self.slots = torch.arange(len(prompt_lengths), device=prompt_lengths.device)  # of each row
        self.layers: list[Tensor] = []  # each (slots, keys' heads then values', columns, head width)

    def add_layer(self, key_value: Tensor) -> None:
        start = split_heads(key_value, 2 * self.heads)
        layer = start.new_empty(*start.shape[:2], self.visible.shape[1], start.shape[3])
        layer[:, :, : self.filled] = start
        self.layers.append(layer)

    def extend(self, depth: int, key_value: Tensor) -> tuple[Tensor, ...]:
        """Store one layer's (slots, 1, 2 × width) for the new token, and give all its keys and values."""
        layer = self.layers[depth][:, :, : self.filled + 1]
        layer[:, :, -1:] = split_heads(key_value, 2 * self.heads)
        return layer.chunk(2, 1)

    @property
    def mask(self) -> Tensor:
        return self.visible[:, None, None, : self.filled + 1]

    def advance(self) -> None:
        self.filled += 1
        self.positions += 1

    def by_slot(self, by_row: Tensor) -> Tensor:
        return torch.empty_like(by_row).index_copy_(0, self.slots, by_row)

    def by_row(self, by_slot: Tensor) -> Tensor:
        return by_slot.index_select(0, self.slots)

    def select(self, rows: Tensor) -> None:
        """Keep these rows, which may repeat."""
        sources = self.slots[rows]
        if len(rows) > len(self.slots):
            self._grow(sources)
        else:
            self._compact(sources.cpu().numpy())

    def _grow(self, sources: Tensor) -> None:
        self.visible, self.positions = self.visible[sources], self.positions[sources]
        for depth, layer in enumerate(self.layers):
            self.layers[depth] = layer[sources]
        self.slots = torch.arange(len(sources), device=sources.device)

    def _compact(self, sources: np.ndarray) -> None:
        count, device = len(sources), self.slots.device
        stays = np.zeros(count, dtype=bool)
        stays[np.unique(sources, return_index=True)[1]] = True
        stays &= sources < count
        slots = sources.copy()
        slots[~stays] = np.setdiff1d(np.arange(count), sources[stays])
        if not stays.all():
            source, target = send(np.stack([sources[~stays], slots[~stays]]), device)
            for store in (self.visible, self.positions, *(layer[:, :, : self.filled] for layer in self.layers)):
                store[target] = store[source]
        self.slots = send(slots, device)
        self.visible, self.positions = self.visible[:count], self.positions[:count]
        self.layers = [layer[:count] for layer in self.layers]


class CachedDecoder:
    def __init__(self, network: Git, visual: Tensor, read: PackedText, room: int, told: Tensor | float = 0) -> None:
        self.network = network
        self.cache = Cache(read.lengths, visual.shape[1], read.longest, room, network.shape.num_attention_heads)
        network.decoder(network.projection(visual) + told, read, keep=self.cache.add_layer)

    def step(self, tokens: Tensor) -> Tensor:
        cache, decoder = self.cache, self.network.decoder
        states = decoder.embed(cache.by_slot(tokens), cache.positions)[:, None]
        for depth, layer in enumerate(decoder.layers):
            assert isinstance(layer, DecoderLayer)
            key, value = cache.extend(depth, layer.key_value(states))
            query = split_heads(layer.query(states), layer.heads)
            attended = functional.scaled_dot_product_attention(query, key, value, cache.mask)
            states = layer(states, attended.transpose(1, 2).flatten(2))
        cache.advance()
        return self.network.output(cache.by_row(states[:, 0]))

    def select(self, rows: Tensor) -> None:
        self.cache.select(rows)


def start_decoding(
    network: Git, visual: Tensor, prompts: Sequence[np.ndarray], limit: int, told: Tensor | float = 0
) -> tuple[CachedDecoder, Tensor, Tensor]:
    """A decoder that has read each prompt but its last token, those tokens, and the room left under `limit`.

    `told` is added to the projected visual tokens.
    """
    device = visual.device
    room = limit - np.array([len(prompt) for prompt in prompts])
    read = PackedText.of([prompt[:-1] for prompt in prompts], device)
    last_tokens = send(np.array([prompt[-1] for prompt in prompts], dtype=np.int64), device)
    return CachedDecoder(network, visual, read, int(room.max()), told), last_tokens, send(room, device)
