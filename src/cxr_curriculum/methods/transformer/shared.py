"""R2GenCMN's memory, which regions and words both read (Chen et al., 2021, section 2.2)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.transformer.layers import Attention

Recall = Callable[[Tensor], Tensor]


class SharedMemory(nn.Module):
    def __init__(self, width: int, heads: int, slots: int, nearest: int, dropout: float) -> None:
        super().__init__()
        self.slots = nn.Parameter(torch.randn(slots, width) / width)
        self.attention, self.nearest = Attention(width, heads, dropout), nearest

    def recall(self) -> Recall:
        """A function that adds to each state what its heads read from their nearest slots, which are projected once."""
        attention = self.attention
        keys, values = (each[0] for each in attention.keys_and_values(self.slots[None]))
        table = values.flatten(0, 1).float()
        head_starts = len(self.slots) * torch.arange(attention.heads, device=table.device)[:, None, None]

        def recalled(states: Tensor) -> Tensor:
            queries = attention.split(attention.query(states.flatten(0, -2))[None])[0]
            scores, slots = ((queries / math.sqrt(queries.shape[-1])) @ keys.mT).topk(self.nearest)
            weights = attention.dropout(scores.float().softmax(-1)).flatten(0, 1)
            read = functional.embedding_bag(
                (slots + head_starts).flatten(0, 1), table, mode="sum", per_sample_weights=weights
            )
            return states + attention.output(read.view(queries.shape).transpose(0, 1).reshape(states.shape))

        return recalled
