"""The loop's optimisers, the learning rate of each part of a model, and how the rates change during a run."""

import math
from collections.abc import Callable
from functools import partial
from inspect import unwrap

import torch
from torch.optim import Optimizer

from cxr_curriculum.errors import UserError
from cxr_curriculum.training.protocol import ReportModel
from cxr_curriculum.training.settings import LoopSettings


def _plain(kind: type[Optimizer]) -> Callable[..., Optimizer]:
    """Torch's own, less the wrappers for `torch.compile`. They import the compiler, a third of a small run's time."""
    methods = {name: unwrap(getattr(kind, name)) for name in ("add_param_group", "zero_grad")}
    return type(kind.__name__, (kind,), methods | {"step": torch.no_grad()(unwrap(kind.step))})


AdamW, Adam = _plain(torch.optim.AdamW), _plain(torch.optim.Adam)
OPTIMISERS: dict[str, Callable[..., Optimizer]] = {
    "adamw": partial(AdamW, fused=True),
    "adam": partial(Adam, fused=True),
    "amsgrad": partial(Adam, amsgrad=True, fused=True),
    "sgd": partial(torch.optim.SGD, momentum=0.9),
    "adafactor": torch.optim.Adafactor,
}


def optimiser_of(model: ReportModel, settings: LoopSettings) -> Optimizer:
    """With a group for each rate, which keeps that rate as its `peak`."""
    parts = {name: part for name, part in model.parts().items() if any(p.requires_grad for p in part.parameters())}
    rates: dict[torch.nn.Parameter, float] = {}
    for name, rate in settings.part_rates.items():
        if name not in parts:
            raise UserError(
                f"`{model.setting_name('training.rates')}`: no part `{name}` learns. These do: {', '.join(parts)}."
            )
        rates |= dict.fromkeys(parts[name].parameters(), rate)
    groups: dict[float, list[torch.nn.Parameter]] = {}
    for parameter in model.parameters():
        if parameter.requires_grad:
            groups.setdefault(rates.get(parameter, settings.learning_rate), []).append(parameter)
    listed = [{"params": parameters, "peak": rate, "betas": settings.betas} for rate, parameters in groups.items()]
    return OPTIMISERS[settings.optimiser](listed, settings.learning_rate, weight_decay=settings.weight_decay)


def rate_factor(settings: LoopSettings, step: int, seen: int, budget: int) -> float:
    """The share of their peak that the rates have after `step` steps, which saw `seen` of `budget` examples."""
    warm_up = settings.warmup_steps * settings.batch_size
    done = max(0, seen - warm_up) / max(1, budget - warm_up)
    decay = {
        "constant": 1,
        "linear": 1 - done,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "step": settings.step_factor ** (seen * settings.epochs // budget // settings.epochs_per_step),
    }
    return min(1, (step + 1) / max(1, settings.warmup_steps)) * decay[settings.schedule]
