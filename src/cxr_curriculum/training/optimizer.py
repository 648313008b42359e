"""Fused AdamW through torch's functional interface: the class imports torch's compiler, two seconds in every job."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """With torch's default betas and epsilon. Without weight decay it is Adam."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        self.parameters, self.weight_decay = [each for each in parameters if each.requires_grad], weight_decay
        self.state = {
            "means": [torch.zeros_like(each) for each in self.parameters],
            "squares": [torch.zeros_like(each) for each in self.parameters],
            "steps": [torch.zeros((), device=each.device) for each in self.parameters],
        }

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Update the parameters that have gradients, and clear those."""
        used = {number: each.grad for number, each in enumerate(self.parameters) if each.grad is not None}
        parameters, means, squares, steps = (
            [tensors[number] for number in used] for tensors in (self.parameters, *self.state.values())
        )
        adamw(
            parameters,
            list(used.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for each in parameters:
            each.grad = None

    def restore(self, state: dict[str, list[Tensor]]) -> None:
        for name, tensors in self.state.items():
            for own, saved in zip(tensors, state[name], strict=True):
                own.copy_(saved)
