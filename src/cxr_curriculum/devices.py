"""Chooses the device and precision for a job that runs a network."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import torch

from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)


def choose_device() -> torch.device:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    log.info("Device: %s", describe(device))
    return device


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """bf16 on GPUs that have it in hardware; full precision elsewhere."""
    enabled = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


@contextmanager
def explain_out_of_memory(setting: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(f"The GPU ran out of memory. Lower `{setting}` and run the same command again.") from None
