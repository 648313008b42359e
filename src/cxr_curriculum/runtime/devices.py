"""Chooses the device and precision for a job that runs a network, and says why a GPU cannot be used."""

import itertools
import logging
import os
import re
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import torch
from filelock import BaseFileLock, FileLock, Timeout

from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)
DEVICE = "CXR_DEVICE"  # cpu; cuda for any free card; or cuda:N, which is taken without waiting
OLDEST_DRIVERS = {"12": 525, "13": 580}  # by CUDA's major version, from NVIDIA's table of compatibility
_SLURM_CARDS = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
_held: list[BaseFileLock] = []  # a lock that is collected is released


@cache
def choose_device() -> torch.device:
    """A GPU that no other job of this user's is on, waiting for one if need be; without any GPU, the CPU."""
    (device,) = choose_devices(1)
    if device.type == "cuda":
        try_card(device)
        torch.cuda.set_device(device)
    log.info("Device: %s", describe(device))
    return device


def choose_devices(count: int) -> list[torch.device]:
    """A device for each of a job's `count` processes."""
    asked = os.environ.get(DEVICE, "")
    if not re.fullmatch(r"|cpu|cuda(:\d+)?", asked):
        raise UserError(f"`{asked}` is no device. Use cpu, cuda or cuda:0 for {DEVICE} or --device.")
    if asked == "cpu":
        return [torch.device("cpu")] * count
    if fault := why_no_gpu():
        if asked:
            raise UserError(f"The device `{asked}` was asked for, but {fault}")
        if any(map(os.environ.get, _SLURM_CARDS[:2])) or os.environ.get(_SLURM_CARDS[2], "0") != "0":
            raise UserError(f"SLURM gave this job a GPU, but {fault} To run on the CPU all the same, set {DEVICE}=cpu.")
        return [torch.device("cpu")] * count
    present = torch.cuda.device_count()
    if ":" in asked:
        if count > 1 or torch.device(asked).index >= present:
            raise UserError(f"`{asked}` cannot serve {count} process(es) among the {present} GPU(s) here. Use `cuda`.")
        return [torch.device(asked)]
    if count > present:
        raise UserError(f"`processes_per_run` is {count}, but this job sees {present} GPU(s). Lower it.")
    cards = [str(torch.cuda.get_device_properties(index).uuid) for index in range(present)]
    folder = Path(tempfile.gettempdir()) / f"cxr-curriculum-gpus-{os.getuid()}"
    claimed = claim_cards(cards, folder, int(os.environ.get("CXR_JOBS_PER_GPU", "1")), count)
    return [torch.device("cuda", index) for index in claimed]


def claim_cards(cards: Sequence[str], folder: Path, jobs_per_card: int = 1, count: int = 1) -> list[int]:
    """The positions of cards that this process now holds. The system frees them when it ends, even killed.

    It takes all or none, so that two jobs never wait for each other's.
    """
    folder.mkdir(parents=True, exist_ok=True)
    waited = False
    while True:
        with FileLock(folder / "claiming.lock"):
            taken: dict[int, BaseFileLock] = {}
            for slot, (index, card) in itertools.product(range(max(1, jobs_per_card)), enumerate(cards)):
                if index not in taken and len(taken) < count:
                    lock = FileLock(folder / f"{card}-{slot}.lock", blocking=False, thread_local=False)
                    with suppress(Timeout):
                        lock.acquire()
                        taken[index] = lock
            if len(taken) == count:
                _held.extend(taken.values())
                return list(taken)
            for held in taken.values():
                held.release()
        if not waited:
            log.info("Waiting for %d free GPU(s). CXR_JOBS_PER_GPU lets jobs share one.", count)
        waited = True
        time.sleep(1)


def release_cards() -> None:
    """Give up this process's cards, for the processes that it is about to start."""
    while _held:
        _held.pop().release()
    choose_device.cache_clear()


def why_no_gpu() -> str | None:
    """Why torch sees no GPU, as a clause followed by the remedy, or None if it sees one."""
    with warnings.catch_warnings(record=True) as said:  # of a driver that is too old, torch only warns
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return None
    if not (cuda := torch.version.cuda):
        return f"torch {torch.__version__} is built without CUDA. Install a CUDA build of it."
    cause = "".join(f" ({str(warning.message).partition('. ')[0]})" for warning in said[:1])
    oldest = OLDEST_DRIVERS.get(cuda.partition(".")[0])
    driver = f"NVIDIA driver {oldest} or newer" if oldest else "a recent NVIDIA driver"
    return (
        f"torch finds none{cause}. It is built for CUDA {cuda}, which needs {driver}. Check `nvidia-smi` and "
        "CUDA_VISIBLE_DEVICES; then update the driver, or install torch's build for an older CUDA (docs/cluster.md)."
    )


def try_card(device: torch.device) -> None:
    """Refuse a card on which a matrix product fails. Torch also lists cards for which it has no code."""
    try:
        ones = torch.ones(8, 8, device=device)
        if (total := (ones @ ones).sum().item()) != 8**3:
            raise RuntimeError(f"a product gave {total} in place of {8**3}")
    except RuntimeError as error:
        major, minor = torch.cuda.get_device_capability(device)
        built = [int(number) for number in re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))]
        remedy = "See in `nvidia-smi` whether it is busy or faulty, and leave it out of CUDA_VISIBLE_DEVICES."
        if 10 * major + minor < min(built, default=0):
            remedy = (
                f"Its compute capability is {major}.{minor}, and torch's build for CUDA {torch.version.cuda} starts at "
                f"{min(built) / 10}. Install the build for CUDA 12.6 (docs/cluster.md), or set {DEVICE}=cpu."
            )
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"torch cannot compute on the {describe(device)} ({device}): {cause}. {remedy}") from None


def try_cards() -> dict[str, object]:
    """For `cxr check`: the `names` of the GPUs that work, the `faults` of the others, or why all are `absent`."""
    absent, names, faults = why_no_gpu(), [], []
    for index in range(0 if absent else torch.cuda.device_count()):
        try:
            try_card(device := torch.device("cuda", index))
            names.append(describe(device))
        except UserError as error:
            faults.append(str(error))
    return {"names": names, "faults": faults, "absent": absent}


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def has_bf16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """bf16 on GPUs that have it in hardware; full precision elsewhere."""
    if enabled := has_bf16(device):
        # In bf16 torch may prefer cuDNN's attention, which plans anew for each shape, and ours change at every step.
        # That leaves flash attention, and the memory-efficient kernel where there is a mask.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=enabled)


def send(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy an array to a device, through pinned memory so that it does not wait for a GPU's queued work."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


@contextmanager
def explain_out_of_memory(setting: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(f"The GPU ran out of memory. Set a smaller `{setting}`; finished runs are kept.") from None
