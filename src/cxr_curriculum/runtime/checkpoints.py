"""The state from which unfinished work carries on. A failed write names the file, and a damaged file is not used."""

import errno
import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import atomic

log = logging.getLogger(__name__)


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
    """None if there is none, or if it is damaged. Torch writes a zip archive, but never checks its checksums."""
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
