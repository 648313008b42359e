"""Torch's files, our own checkpoints and others' weights. A failed write names the file; a damaged one is not used."""

import errno
import logging
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import atomic

log = logging.getLogger(__name__)
# Where training scripts keep the weights when they save more than the weights.
_CONTAINERS = ("state_dict", "model_state_dict", "model")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = error.__context__ or error  # torch puts an error of its own in the place of the system's
        is_full = getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        remedy = "The disk is full. Free some space" if is_full else f"{cause}. Mend that"
        raise UserError(f"Could not write the checkpoint {path}. {remedy}, and run the same command again.") from None


def tell_damaged(path: Path) -> None:
    log.warning("%s is damaged, so the work that it holds starts anew.", path)


def save_checkpoint(state: object, path: Path) -> None:
    with writing(path), atomic(path) as scratch, scratch.open("wb") as file:
        torch.save(state, file)


def load_checkpoint(path: Path) -> Any:
    """A saved state, or None if it is absent or damaged. Torch itself never checks its archive's checksums."""
    if not path.exists():
        return None
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip() is None:
                file.seek(0)
                return torch.load(file, map_location="cpu", weights_only=True)
        except (zipfile.BadZipFile, EOFError, OSError, RuntimeError, ValueError):
            log.info("Reading %s failed.", path, exc_info=True)
    tell_damaged(path)
    return None


def read_tensors(path: Path, remedy: str) -> dict[str, torch.Tensor]:
    """The weights in a safetensors or torch file, without running any code that it holds."""
    try:
        saved = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        saved = None
    if isinstance(saved, Mapping):
        saved = next((saved[name] for name in _CONTAINERS if name in saved), saved)
    if not isinstance(saved, Mapping) or not all(isinstance(value, torch.Tensor) for value in saved.values()):
        raise UserError(f"{path} is damaged, or holds Python objects, which are unsafe to load. {remedy}")
    return dict(saved)
