"""Texts laid end to end so that no layer works on padding, and attention over (batch, tokens, width)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.runtime.devices import send


@dataclass
class PackedText:
    tokens: Tensor  # (all tokens,)
    positions: Tensor  # of each token in its own text
    places: Tensor  # of each token in the flattened (texts, longest) grid that attention needs
    lengths: Tensor  # (texts,)
    longest: int

    @classmethod
    def of(cls, texts: Sequence[np.ndarray], device: torch.device) -> "PackedText":
        lengths = np.array([len(text) for text in texts])
        longest = int(lengths.max())
        places = np.flatnonzero(np.arange(longest) < lengths[:, None])
        packed = send(np.stack([np.concatenate(texts), places % longest, places]).astype(np.int64), device)
        return cls(packed[0], packed[1], packed[2], send(lengths, device), longest)

    def pad(self, states: Tensor) -> Tensor:
        """(all tokens, width) to (texts, longest, width), with zeros on the right."""
        grid = states.new_zeros(len(self.lengths) * self.longest, states.shape[-1])
        return grid.index_copy_(0, self.places, states).unflatten(0, (-1, self.longest))

    def unpad(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.places)


def split_heads(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None, dropout: float = 0.0
) -> Tensor:
    """`mask` is true where a query may look."""
    query, key, value = (split_heads(states, heads) for states in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, mask, dropout).transpose(1, 2).flatten(2)
