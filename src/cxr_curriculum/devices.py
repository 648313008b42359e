"""Chooses the device and precision for a job that runs a network."""

import itertools
import logging
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)
_held: list[BaseFileLock] = []  # a lock that is collected is released


@cache
def choose_device() -> torch.device:
    """A GPU that no other job of this user's is on, waiting for one if need be; without any GPU, the CPU."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        cards = [str(torch.cuda.get_device_properties(index).uuid) for index in range(torch.cuda.device_count())]
        folder = Path(tempfile.gettempdir()) / f"cxr-curriculum-gpus-{os.getuid()}"
        device = torch.device("cuda", claim_card(cards, folder, int(os.environ.get("CXR_JOBS_PER_GPU", "1"))))
        torch.cuda.set_device(device)
    log.info("Device: %s", describe(device))
    return device


def claim_card(cards: Sequence[str], folder: Path, jobs_per_card: int = 1) -> int:
    """The position of a card that this process now holds. The system frees it when the process ends, even killed."""
    folder.mkdir(parents=True, exist_ok=True)
    waited = False
    while True:
        for slot, (index, card) in itertools.product(range(max(1, jobs_per_card)), enumerate(cards)):
            lock = FileLock(folder / f"{card}-{slot}.lock", blocking=False, thread_local=False)
            with suppress(Timeout):
                lock.acquire()
                _held.append(lock)
                return index
        if not waited:
            log.info("Waiting for a free GPU. CXR_JOBS_PER_GPU lets jobs share one.")
        waited = True
        time.sleep(1)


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
        raise UserError(f"The GPU ran out of memory. Set a smaller `{setting}`; finished runs are kept.") from None
