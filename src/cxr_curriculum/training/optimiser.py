"""The loop's optimiser."""

from inspect import unwrap

import torch


class AdamW(torch.optim.AdamW):
    """Torch's own, less the wrappers for `torch.compile`. They import the compiler, a third of a small run's time."""

    add_param_group = unwrap(torch.optim.AdamW.add_param_group)
    zero_grad = unwrap(torch.optim.AdamW.zero_grad)
    step = torch.no_grad()(unwrap(torch.optim.AdamW.step))
