"""The GPUs that jobs on this machine can use. Torch is asked in a child process, so this one never imports it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path

from cxr_curriculum.errors import UserError

ASK_TORCH = "import json; from cxr_curriculum.runtime.devices import try_cards; print(json.dumps(try_cards()))"
PATIENCE_SECONDS = 180  # torch's first import from a cluster's shared disk is slow


@dataclass(frozen=True)
class Gpus:
    names: list[str] = field(default_factory=list)  # of those on which torch computed a product
    faults: list[str] = field(default_factory=list)  # of those that it sees but cannot use
    absent: str | None = None  # why it sees none


def cpu_is_chosen() -> bool:
    return os.environ.get("CXR_DEVICE") == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def may_have_gpu() -> bool:
    """Whether there is any sign of a driver. Without one, no run need wait for torch's answer."""
    return not cpu_is_chosen() and bool(shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists())


@cache
def ask_torch() -> Gpus:
    try:
        command = [sys.executable, "-P", "-c", ASK_TORCH]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        return Gpus(faults=[f"torch did not answer in {PATIENCE_SECONDS} s. Check the driver with `nvidia-smi`."])
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        return Gpus(faults=[f"torch crashed on trying the GPU ({last}). Check the driver, and reinstall torch."])
    return Gpus(**json.loads(done.stdout.splitlines()[-1]))


def gpu_names() -> list[str]:
    return ask_torch().names if may_have_gpu() else []


def check_gpus(preset: str, processes: int) -> str | None:
    """Gives a warning or an error, unless torch has computed on every GPU that it sees and there are enough."""
    slow = " The preset `paper` takes days there: for a laptop, set preset=cpu." if preset == "paper" else ""
    if cpu_is_chosen():
        return f"None is used, as CXR_DEVICE or CUDA_VISIBLE_DEVICES says. Jobs run on the CPU.{slow}"
    gpus = ask_torch() if may_have_gpu() or not version("torch").endswith("+cpu") else Gpus()
    if gpus.faults and not gpus.names:
        raise UserError(gpus.faults[0])
    if not gpus.names:
        cause = f"This machine has NVIDIA's driver, but {gpus.absent}" if may_have_gpu() else "None was found here."
        if asked := os.environ.get("CXR_DEVICE"):
            raise UserError(f"{cause} Jobs would stop, since CXR_DEVICE is `{asked}`.")
        return f"{cause} Jobs on this machine run on the CPU.{slow}"
    if processes > (count := len(gpus.names) + len(gpus.faults)):
        raise UserError(f"`processes_per_run` is {processes}, but this machine has {count} GPU(s). Lower it.")
    return " ".join(gpus.faults) or None
