"""The layers that all three transformers are made of."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

LEVELS = 2**16


class Dropout(nn.Dropout):
    """On a CPU it draws 16 bits for each element, which is four times as fast as torch's own."""

    def forward(self, values: Tensor) -> Tensor:
        if values.device.type != "cpu" or not (self.training and self.p):
            return super().forward(values)
        dropped = int(self.p * LEVELS)
        drawn = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        levels = drawn.view(torch.int16)[: values.numel()].view(values.shape)
        kept = levels.float().ge_(dropped - LEVELS // 2).mul_(LEVELS / (LEVELS - dropped))
        return values * kept.to(values.dtype)


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight)
    return layer


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(positions, width), with sines and cosines in turns (Vaswani et al., 2017)."""
    frequencies = (torch.arange(0, width, 2, device=positions.device) * (-math.log(10_000) / width)).exp()
    angles = positions[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class Norm(nn.Module):
    """Layer normalisation as R2Gen has it, by the unbiased standard deviation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.correction = math.sqrt(1 - 1 / width)

    def forward(self, states: Tensor, condition: object = None) -> Tensor:
        return functional.layer_norm(states.float(), self.gain.shape, self.gain * self.correction, self.bias, 1e-12)


class Attention(nn.Module):
    """Callers project with `query`, `key`, `value` and `output` themselves, so as to skip padding and keep keys."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (linear(width, width) for _ in range(4))
        self.heads, self.dropout = heads, Dropout(dropout)

    def split(self, states: Tensor) -> Tensor:
        """From (groups, places, width) to (groups, heads, places, width of a head)."""
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None = None) -> Tensor:
        """`keys` and `values` are split by head; `queries` and the result are not."""
        queries, dropout = self.split(queries), self.dropout.p if self.training else 0
        if dropout and queries.device.type == "cpu":  # there, torch has no fused kernel with dropout
            scores = (queries / math.sqrt(queries.shape[-1])) @ keys.mT
            scores = scores if visible is None else scores.masked_fill_(~visible, -torch.inf)
            mixed = self.dropout(scores.softmax(-1)) @ values
        else:
            mixed = functional.scaled_dot_product_attention(queries, keys, values, visible, dropout)
        return mixed.transpose(1, 2).flatten(2)

    def keys_and_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return self.split(self.key(states)), self.split(self.value(states))


def feed_forward(width: int, inner: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(linear(width, inner), nn.ReLU(), Dropout(dropout), linear(inner, width))
