"""Cached decoding of a batch whose prompts differ in length."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.models.git.attention import split_heads
from cxr_curriculum.models.git.cache import Cache
from cxr_curriculum.models.git.decoder import DecoderLayer
from cxr_curriculum.models.git.network import Git
from cxr_curriculum.models.git.packing import PackedText, send
from cxr_curriculum.models.search import search


class CachedDecoder:
    def __init__(self, network: Git, visual: Tensor, read: PackedText, room: int) -> None:
        self.network = network
        self.cache = Cache(read.lengths, visual.shape[1], read.longest, room, network.shape.num_attention_heads)
        network.decoder(network.projection(visual), read, keep=self.cache.add_layer)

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


def continue_prompts(
    network: Git, visual: Tensor, prompts: Sequence[np.ndarray], end: int, limit: int, beam_size: int
) -> list[list[int]]:
    """The tokens that follow each prompt, until `end` or until the two together have `limit` tokens."""
    device = visual.device
    room = limit - np.array([len(prompt) for prompt in prompts])
    read = PackedText.of([prompt[:-1] for prompt in prompts], device)
    last_tokens = send(np.array([prompt[-1] for prompt in prompts], dtype=np.int64), device)
    return search(
        CachedDecoder(network, visual, read, int(room.max())), last_tokens, end, send(room, device), beam_size
    )
