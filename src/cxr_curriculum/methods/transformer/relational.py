"""R2Gen's relational memory, and the layer normalisation that it conditions (Chen et al., 2020, section 2)."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.transformer.layers import Attention, Norm, linear
from cxr_curriculum.methods.transformer.packing import Prefixes

Uses = list[tuple[Tensor, Tensor]]  # of a layer: its input, and the gradient of its output


class _AllUses(torch.autograd.Function):
    """Gives a layer's gradient as one product, once each of its uses has passed its own gradient back."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, uses: Uses) -> tuple[Tensor, Tensor]:
        ctx.uses = uses
        return weight.view_as(weight), bias.view_as(bias)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, gradients = (torch.cat(parts).flatten(0, -2) for parts in zip(*ctx.uses, strict=True))
        ctx.uses.clear()
        return gradients.T @ inputs, gradients.sum(0), None


class _OneUse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, uses: Uses, inputs: Tensor) -> Tensor:
        ctx.uses = uses
        ctx.save_for_backward(weight, inputs)
        return functional.linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor]:
        (weight, inputs), (gradient,) = ctx.saved_tensors, gradients
        ctx.uses.append((inputs, gradient))
        return None, None, None, gradient @ weight


def recurring(layer: nn.Linear) -> Callable[[Tensor], Tensor]:
    """`layer`, for use at every step. Autograd would make and add up a whole matrix of gradients at each."""
    uses: Uses = []
    return partial(_OneUse.apply, *_AllUses.apply(layer.weight, layer.bias, uses), uses)


class Condition(NamedTuple):
    memories: Tensor  # (distinct prefixes, slots × width)
    of_tokens: Tensor  # the one that each token reads


class RelationalMemory(nn.Module):
    """It reads the text and never the image, so texts that begin alike share its states."""

    def __init__(self, width: int, heads: int, slots: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.first, self.second = linear(width, width), linear(width, width)
        self.gates_from_word, self.gates_from_memory = linear(width, 2 * width), linear(width, 2 * width)
        self.shape = slots, width

    def initial(self) -> Tensor:
        return torch.eye(*self.shape, device=self.first.weight.device)[None]

    def forward(self, words: Tensor, prefixes: Prefixes) -> Condition:
        """`words` are the embeddings of the prefixes' last tokens."""
        memories = self.updated(self.initial(), words, prefixes.parents, prefixes.sizes)
        return Condition(memories.flatten(1), prefixes.of_tokens)

    def updated(self, memory: Tensor, words: Tensor, parents: Tensor, sizes: list[int]) -> Tensor:
        """The memory after each word. They come in steps of these `sizes`, and `parents` point into the step before."""
        attention, memories = self.attention, []
        layers = attention.query, attention.key, attention.value, attention.output, self.first, self.second
        query, key, value, output, first, second, gates = map(recurring, (*layers, self.gates_from_memory))
        with torch.autocast(words.device.type, enabled=False):
            from_words = (
                layer(words[:, None].float()) for layer in (attention.key, attention.value, self.gates_from_word)
            )
            steps = zip(parents.split(sizes), *(each.split(sizes) for each in from_words), strict=True)
            for earlier, word_key, word_value, word_gates in steps:
                memory = memory.index_select(0, earlier)
                keys, values = torch.cat([key(memory), word_key], 1), torch.cat([value(memory), word_value], 1)
                proposed = memory + output(attention(query(memory), attention.split(keys), attention.split(values)))
                proposed = proposed + second(first(proposed).relu()).relu()
                let_in, kept = (word_gates + gates(memory.tanh())).sigmoid().chunk(2, -1)
                memory = let_in * proposed.tanh() + kept * memory
                memories.append(memory)
        return torch.cat(memories)


class ConditionalNorm(Norm):
    """The memory shifts its gain and its bias."""

    def __init__(self, width: int, slots: int) -> None:
        super().__init__(width)
        self.gain_shift, self.bias_shift = (
            nn.Sequential(linear(slots * width, width), nn.ReLU(inplace=True), linear(width, width)) for _ in range(2)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.constant_(layer.bias, 0.1)

    def forward(self, states: Tensor, condition: Any = None) -> Tensor:
        memories, of_tokens = condition
        gain = ((self.gain + self.gain_shift(memories)) * self.correction).index_select(0, of_tokens)
        bias = (self.bias + self.bias_shift(memories)).index_select(0, of_tokens)
        return torch.addcmul(bias, gain, functional.layer_norm(states.float(), self.gain.shape, eps=1e-12))
