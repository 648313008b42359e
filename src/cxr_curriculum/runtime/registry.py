"""Loads a class or function by import path, so that a job imports only the model that it runs."""

import pkgutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cxr_curriculum.errors import UserError


def load(path: str) -> Any:
    """`module:attribute`, from an installed package or from the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    top = path.partition(":")[0].partition(".")[0]
    own = Path(f"{top}.py")  # in `cxr estimate`, a link to the project's
    if own.is_file() and (found := find_spec(top)) and Path(found.origin or "").resolve() != own.resolve():
        raise UserError(f"{own} has the name of an installed module, which Python would load instead. Rename it.")
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError) as error:
        raise UserError(f"Cannot load {path}: {error}. Check the import path under `extensions`.") from None
