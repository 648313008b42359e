"""Presets: the built-in ones by name, and a user's own file."""

import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from cxr_curriculum.config.layers import given_keys, layered
from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.parsing import read_settings, read_shipped
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PRESETS

BUILT_IN_PRESETS = ("paper", "cpu", "demo")
_DATASET_FOLDERS = ("applied", "catalogue", "logs", "pixels", "raw")  # which lie beside a preset's


def preset_settings(name: str) -> dict[str, Any]:
    """A built-in one by name, or a user's file, which starts from the built-in one that its own `preset` names."""
    if name in BUILT_IN_PRESETS:
        return ({} if name == "paper" else deepcopy(read_shipped(PRESETS / f"{name}.yaml"))) | {"preset": name}
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"`preset`: {name} is neither a preset nor a file. {nearest(name, BUILT_IN_PRESETS)}")
    if path.stem in (*BUILT_IN_PRESETS, *_DATASET_FOLDERS) or not re.fullmatch(r"[A-Za-z0-9][\w-]*", path.stem, re.A):
        raise UserError(f"`preset`: `{path.stem}` is taken, or is no safe name for a folder of results. Rename {path}.")
    own = read_settings(path)
    if (base := own.get("preset", "paper")) not in BUILT_IN_PRESETS:
        raise UserError(f"{path}: `preset` names the one to start from. {nearest(base, BUILT_IN_PRESETS)}")
    return layered(preset_settings(base), given_keys(own)) | {"preset": path.stem}
