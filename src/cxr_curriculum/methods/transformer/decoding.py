"""Writing token by token. Nothing is computed twice, and nothing is copied when beams change places."""

import torch
from torch import Tensor

from cxr_curriculum.methods.transformer.network import Encoded, Network
from cxr_curriculum.methods.transformer.packing import Groups
from cxr_curriculum.methods.transformer.relational import Condition


class CachedDecoder:
    """A `search.Decoder`. A study's rows, `beams` at most, must stay together.

    A study keeps the keys and values of every token that any of its rows was given, and each row knows its own.
    """

    def __init__(self, network: Network, encoded: Encoded, beams: int, max_length: int) -> None:
        keys = encoded.regions[0][0]
        count, heads, _, head_width = keys.shape
        self.network, self.encoded, self.beams, self.position = network, encoded, beams, 0
        self.cache = keys.new_empty(len(encoded.regions), 2, count, heads, max_length * beams, head_width)
        self.studies = torch.arange(count, device=keys.device)  # of each row
        self.own = torch.zeros(count, 0, dtype=torch.bool, device=keys.device)  # (rows, entries of the cache)
        self.memories = network.relational.initial() if network.relational else None
        self.prefixes = torch.zeros_like(self.studies)  # each row's place in `memories`

    def select(self, rows: Tensor) -> None:
        self.studies, self.own, self.prefixes = self.studies[rows], self.own[rows], self.prefixes[rows]

    def step(self, tokens: Tensor) -> Tensor:
        ranks = torch.arange(len(tokens), device=tokens.device) - torch.searchsorted(self.studies, self.studies)
        self.groups = Groups(self.studies * self.beams + ranks, self.cache.shape[2], self.beams)
        self.own = torch.cat([self.own, ranks[:, None] == torch.arange(self.beams, device=tokens.device)], 1)
        self.visible = ~self.groups.padded(~self.own)[:, None]  # a vacant place sees all, and so gives no NaN
        words, condition = self._embedded(tokens), self._remember(tokens)
        logits = self.network.next_logits(words, self, self.encoded, self.groups, condition)
        self.position += 1
        return logits

    def extended(self, layer: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        filled = self.cache[layer, ..., : self.own.shape[1], :]
        filled[0, :, :, -self.beams :], filled[1, :, :, -self.beams :] = keys, values
        return filled[0], filled[1]

    def _embedded(self, tokens: Tensor) -> Tensor:
        return self.network.embedded(tokens, tokens.new_full((1,), self.position))

    def _remember(self, tokens: Tensor) -> Condition | None:
        if not self.network.relational or self.memories is None:
            return None
        words = self.network.embedding.num_embeddings
        distinct, self.prefixes = (self.prefixes * words + tokens).unique(return_inverse=True)
        embedded, parents = self._embedded(distinct % words), distinct // words
        self.memories = self.network.relational.updated(self.memories, embedded, parents, [len(distinct)])
        return Condition(self.memories.flatten(1), self.prefixes)
