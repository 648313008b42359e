"""The transformers' equations written plainly, over the weights of a `Network`.

It does the work that the authors' code does: batches are padded, the memory is stepped for every report, and the search
reads the whole prefix again at every token.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.transformer.layers import sinusoids
from cxr_curriculum.methods.transformer.vocabulary import BOUNDARY


class PlainTransformer(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network: Any = network

    def _drop(self, values: Tensor, like: Any = None) -> Tensor:
        return functional.dropout(values, (like or self.network.dropout).p, self.training)

    def _norm(self, norm: Any, states: Tensor, memory: Tensor | None = None) -> Tensor:
        gain, bias = norm.gain, norm.bias
        if memory is not None:
            gain, bias = gain + norm.gain_shift(memory), bias + norm.bias_shift(memory)
        return gain * (states - states.mean(-1, keepdim=True)) / (states.std(-1, keepdim=True) + 1e-6) + bias

    def _attend(self, layer: Any, asking: Tensor, asked: Tensor, causal: bool = False, nearest: int = 0) -> Tensor:
        queries, keys, values = map(layer.split, (layer.query(asking), layer.key(asked), layer.value(asked)))
        scores = queries @ keys.mT / math.sqrt(keys.shape[-1])
        if causal:
            scores = scores.masked_fill(scores.new_ones(scores.shape[-2:]).triu(1).bool(), -torch.inf)
        if nearest:
            scores = scores.masked_fill(scores < scores.topk(nearest).values[..., -1:], -torch.inf)
        return layer.output((self._drop(scores.softmax(-1)) @ values).transpose(1, 2).flatten(2))

    def _feed_forward(self, layer: Any, states: Tensor) -> Tensor:
        return layer.feed_forward[3](self._drop(layer.feed_forward[0](states).relu()))

    def _positioned(self, states: Tensor) -> Tensor:
        return self._drop(states + sinusoids(torch.arange(states.shape[1], device=states.device), states.shape[2]))

    def _recalled(self, states: Tensor) -> Tensor:
        shared = self.network.shared
        return states + self._attend(shared.attention, states, shared.slots[None], nearest=shared.nearest)

    def _embedded(self, tokens: Tensor) -> Tensor:
        return self._positioned(self.network.embedding(tokens) * math.sqrt(self.network.width))

    def _memories(self, tokens: Tensor) -> Tensor:
        cell, memories = self.network.relational, []
        memory = cell.initial().expand(len(tokens), -1, -1)
        for word in self._embedded(tokens).split(1, 1):
            proposed = memory + self._attend(cell.attention, memory, torch.cat([memory, word], 1))
            proposed = proposed + cell.second(cell.first(proposed).relu()).relu()
            let_in, kept = (cell.gates_from_word(word) + cell.gates_from_memory(memory.tanh())).chunk(2, -1)
            memory = let_in.sigmoid() * proposed.tanh() + kept.sigmoid() * memory
            memories.append(memory.flatten(1))
        return torch.stack(memories, 1)

    def encode(self, regions: Tensor) -> Tensor:
        network = self.network
        states = self._drop(network.projection[0](regions).relu(), network.projection[2])
        if network.shared:
            states = self._positioned(self._recalled(states))
        for layer in network.region_layers:
            normed = self._norm(layer.norms[0], states)
            states = states + self._drop(self._attend(layer.attention, normed, normed))
            states = states + self._drop(self._feed_forward(layer, self._norm(layer.norms[1], states)))
        return self._norm(network.region_norm, states)

    def decode(self, encoded: Tensor, tokens: Tensor) -> Tensor:
        network, states = self.network, self._embedded(tokens)
        states = self._recalled(states) if network.shared else states
        memory = self._memories(tokens) if network.relational else None
        for layer in network.text_layers:
            normed = self._norm(layer.norms[0], states, memory)
            states = states + self._drop(self._attend(layer.attention, normed, normed, causal=True))
            normed = self._norm(layer.norms[1], states, memory)
            states = states + self._drop(self._attend(layer.cross_attention, normed, encoded))
            states = states + self._drop(self._feed_forward(layer, self._norm(layer.norms[2], states, memory)))
        return self._norm(network.text_norm, states)

    def forward(self, regions: Tensor, targets: list[list[int]]) -> Tensor:
        """The mean loss of the targets' tokens."""
        padded = nn.utils.rnn.pad_sequence(list(map(torch.tensor, targets)), True, -1).to(regions.device)
        inputs = functional.pad(padded[:, :-1].clamp(min=0), (1, 0), value=BOUNDARY)
        logits = self.network.output(self.decode(self.encode(regions), inputs))
        return functional.cross_entropy(logits.flatten(0, 1), padded.flatten(), ignore_index=-1)

    @torch.no_grad()
    def write(self, regions: Tensor, beams: int, max_length: int) -> list[list[int]]:
        """Beam search to the full length. The finished text with the best total log-probability wins."""
        encoded, count = self.encode(regions), len(regions)
        texts = torch.full((count, 1, 1), BOUNDARY, device=regions.device)
        totals = regions.new_zeros(count, 1)
        finished: list[list[tuple[float, list[int]]]] = [[] for _ in range(count)]
        for length in range(1, max_length + 1):
            states = self.decode(encoded.repeat_interleave(texts.shape[1], 0), texts.flatten(0, 1))[:, -1]
            candidates = totals[..., None] + self.network.output(states).log_softmax(-1).unflatten(0, (count, -1))
            totals, chosen = candidates.flatten(1).topk(beams)
            parents, words = torch.unravel_index(chosen, candidates.shape[1:])
            texts = torch.cat([texts.take_along_dim(parents[..., None], 1), words[..., None]], -1)
            ended = (words == BOUNDARY) | (length == max_length)
            for study, beam in ended.nonzero().tolist():
                finished[study].append((float(totals[study, beam]), texts[study, beam].tolist()))
            totals = totals.masked_fill(ended, -torch.inf)
        return [[token for token in max(each)[1] if token != BOUNDARY] for each in finished]
