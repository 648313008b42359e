"""An LSTM over sequences of different lengths, with no work on padding.

The gates' input terms are computed outside, once for each distinct word and topic rather than for each token, and the
recurrent weight's gradient is one matrix product rather than one a step. Gates are ordered input, forget, output, cell.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

FUSED_ON = ("cuda",)  # where `fused_recurrence` is the quicker: cuDNN saves several kernel launches a position


def pack(lengths: np.ndarray) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Order tokens by position, and within a position from the longest sequence to the shortest.

    Gives how many sequences reach each position, and each packed token's sequence and position.
    """
    order = np.argsort(-lengths, kind="stable")
    present = np.arange(lengths.max())[:, None] < lengths[order]
    positions, places = present.nonzero()
    return present.sum(1).tolist(), order[places], positions


def cell_step(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The new hidden and cell states, from the gates before their activations."""
    width = cell.shape[1]
    input_gate, forget, output = gates[:, : 3 * width].sigmoid().chunk(3, 1)
    cell = torch.addcmul(forget * cell, input_gate, gates[:, 3 * width :].tanh())
    return output * cell.tanh(), cell


def previous_states(states: Tensor, initial: Tensor, sizes: Sequence[int]) -> Tensor:
    """For each packed token, its sequence's state one position earlier."""
    starts = accumulate(sizes, initial=0)
    return torch.cat([initial, *(states[start : start + size] for start, size in zip(starts, sizes[1:], strict=False))])


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        inputs: Tensor,
        weight: Tensor,
        first_hidden: Tensor,
        first_cell: Tensor,
        sizes: list[int],
        at_rest: bool,
    ) -> tuple[Tensor, Tensor]:
        width = len(weight)
        gates = inputs.clone()
        hiddens, cells, squashed = (inputs.new_empty(len(inputs), width) for _ in range(3))
        hidden, cell = first_hidden, first_cell
        steps = zip(sizes, *(tensor.split(sizes) for tensor in (gates, hiddens, cells, squashed)), strict=True)
        for position, (size, gate, new_hidden, new_cell, new_squashed) in enumerate(steps):
            if position or not at_rest:  # the widest product, and of zeros
                gate.addmm_(hidden[:size], weight)
            gate[:, : 3 * width].sigmoid_()
            input_gate, forget, output, candidate = gate.chunk(4, 1)
            cell = torch.mul(forget, cell[:size], out=new_cell).addcmul_(input_gate, candidate.tanh_())
            hidden = torch.mul(output, torch.tanh(cell, out=new_squashed), out=new_hidden)
        context.save_for_backward(gates, weight, first_hidden, first_cell, hiddens, cells, squashed)
        context.sizes = sizes
        return hiddens, cells

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None, None]:
        gates, weight, first_hidden, first_cell, hiddens, cells, squashed = context.saved_tensors
        sizes, width = context.sizes, len(weight)
        input_gate, forget, output, candidate = gates.chunk(4, 1)
        # Each gate's local derivative, for all tokens at once; the loop only multiplies in what flows back.
        d_gates = torch.addcmul(gates, gates, gates, value=-1)
        d_input, d_forget, d_output, d_candidate = d_gates.chunk(4, 1)
        d_input.mul_(candidate)
        d_forget.mul_(previous_states(cells, first_cell, sizes))
        d_output.mul_(squashed)
        torch.addcmul(input_gate, input_gate, candidate * candidate, value=-1, out=d_candidate)
        hidden_to_cell = torch.addcmul(output, hiddens, squashed, value=-1)

        d_hidden, d_cell = torch.zeros_like(first_hidden), torch.zeros_like(first_cell)
        parts = (tensor.split(sizes) for tensor in (d_gates, *output_gradients, hidden_to_cell, forget))
        steps = list(enumerate(zip(sizes, *parts, strict=True)))
        for position, (size, d_gate, from_hidden, from_cell, to_cell, kept) in reversed(steps):
            now_hidden = d_hidden[:size].add_(from_hidden)
            now_cell = d_cell[:size].add_(from_cell).addcmul_(now_hidden, to_cell)
            by_gate = d_gate.view(size, 4, width)
            by_gate[:, :2].mul_(now_cell[:, None])
            by_gate[:, 2].mul_(now_hidden)
            by_gate[:, 3].mul_(now_cell)
            if position or context.needs_input_grad[2]:
                torch.mm(d_gate, weight.T, out=now_hidden)
            now_cell.mul_(kept)
        return d_gates, previous_states(hiddens, first_hidden, sizes).T @ d_gates, d_hidden, d_cell, None, None


def recurrence(
    inputs: Tensor, weight: Tensor, sizes: list[int], initial: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """Packed hidden and cell states, from the gates' packed `inputs` and a (width, 4 × width) `weight`."""
    hidden, cell = initial or (weight.new_zeros(sizes[0], len(weight)),) * 2
    # Rounding errors add up along a sequence, so this stays in the weights' precision under autocast.
    with torch.autocast(weight.device.type, enabled=False):
        return _Recurrence.apply(inputs.to(weight), weight, hidden.to(weight), cell.to(weight), sizes, not initial)


def is_fused(weight: Tensor) -> bool:
    return weight.device.type in FUSED_ON


def _in_torchs_order(by_gate: Tensor) -> Tensor:
    input_gate, forget, output, cell = by_gate.chunk(4)
    return torch.cat([input_gate, forget, cell, output])


def fused_recurrence(
    inputs: Tensor,
    from_input: Tensor,
    bias: Tensor,
    weight: Tensor,
    sizes: list[int],
    initial: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """The hidden states of `recurrence(linear(inputs, from_input, bias), …)`, by the operator behind `nn.LSTM`.

    On a GPU that is cuDNN's, which gives no cell state but the last.
    """
    hidden, cell = initial or (weight.new_zeros(sizes[0], len(weight)),) * 2
    # Autocast would put cuDNN's LSTM in fp16, whichever type it was asked for.
    with torch.autocast(weight.device.type, enabled=False):
        parts = [*map(_in_torchs_order, (from_input, weight.T, bias)), torch.zeros_like(bias)]
        # cuDNN reads one buffer, and torch warns at each call unless the weights are views of one in this order.
        flat = torch.cat([part.flatten() for part in parts]).split([part.numel() for part in parts])
        weights = [each.view_as(part) for each, part in zip(flat, parts, strict=True)]
        states = [state.to(weight)[None].contiguous() for state in (hidden, cell)]
        train = torch.is_grad_enabled()  # without it cuDNN has no backward pass
        return torch.lstm(inputs.to(weight), torch.tensor(sizes), states, weights, True, 1, 0.0, train, False)[0]
