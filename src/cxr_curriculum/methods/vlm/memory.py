"""Two ways to fit a large model on one GPU: a language model in 4 bits (QLoRA), and activation checkpointing."""

import copy
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers import Cache
from transformers.modeling_layers import GradientCheckpointingLayer


def blocks(module: nn.Module) -> list[nn.Module]:
    """The repeated layers of a language model or a tower."""
    return [each for each in module.modules() if isinstance(each, GradientCheckpointingLayer)]


def quantise(network: Any, device: torch.device) -> None:
    """Put the language model's frozen linear layers on `device` in NF4, one at a time. Its embeddings stay whole."""
    from bitsandbytes.nn import Linear4bit, Params4bit

    for block in blocks(network.get_decoder()):
        for name in [name for name, each in block.named_modules() if type(each) is nn.Linear and "lora_" not in name]:
            layer = block.get_submodule(name)
            small = Linear4bit(layer.in_features, layer.out_features, bias=False, quant_type="nf4", device="meta")
            small.weight, small.bias = Params4bit(layer.weight.data, quant_type="nf4").to(device), layer.bias
            # Or its first validation would repack the weights for a kernel that has no backward pass.
            small.support_avx512bf16_for_cpu = False
            block.set_submodule(name, small)


def _as_it_is(value: Any) -> Any:
    """A cache that later tokens leave unchanged. It shares its tensors, which are never written to."""
    if isinstance(value, Cache):
        value = copy.copy(value)
        value.layers = list(map(copy.copy, value.layers))
    return value


def _checkpointed(block: nn.Module, *values: Any, **named: Any) -> Any:
    forward = partial(type(block).forward, block)
    if not torch.is_grad_enabled():
        return forward(*values, **named)
    first_and_again = iter([named, {key: _as_it_is(value) for key, value in named.items()}])
    return checkpoint(lambda *values: forward(*values, **next(first_and_again)), *values, use_reentrant=False)


def checkpoint_activations(module: nn.Module) -> None:
    """Keep only each block's input for the backward pass, which computes the rest again.

    Transformers' own switch acts only in training mode and drops the cache, and rewards need both.
    """
    for block in blocks(module):
        block.forward = partial(_checkpointed, block)
