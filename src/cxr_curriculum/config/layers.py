"""Settings come in layers, each over the last: a preset, config.yaml, the command line."""

import os
from collections.abc import Mapping
from functools import reduce
from typing import Any

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.schema import merged

ALSO_UNDER_CMCL = ("difficulty", "schedule", "duration", "fuse")


def _check_homes(settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            _check_homes(value)
        elif key not in ("title", "definition") and os.path.expanduser(str(value)).startswith("~"):  # noqa: PTH111
            raise UserError(f"{value} names the home of an unknown user. For your own, start the path with ~/.")


def given_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A key left empty in config.yaml is unset."""
    _check_homes(settings)
    return {key: value for key, value in settings.items() if value is not None}


def _check_agree(own: Any, other: Any, key: str, other_key: str) -> None:
    if isinstance(own, Mapping) and isinstance(other, Mapping):
        for name in filter(other.__contains__, own):
            _check_agree(own[name], other[name], f"{key}.{name}", f"{other_key}.{name}")
    elif own != other:
        raise UserError(f"`{key}` is {own!r} and `{other_key}` is {other!r}, but they are one setting. Keep `{key}`.")


def normalised(layer: Mapping[str, Any], check: bool = True) -> dict[str, Any]:
    """A copy in which the curriculum's keys that stand under `cmcl` or `git` are under `curriculum`."""
    result = {key: dict(value) if isinstance(value, Mapping) else value for key, value in layer.items()}
    moved: dict[str, Any] = {}  # by the key that they stood under
    if isinstance(cmcl := result.get("cmcl"), dict):
        moved["cmcl"] = {key: cmcl.pop(key) for key in ALSO_UNDER_CMCL if key in cmcl}
    if isinstance(git := result.get("git"), dict):
        moved["git.curriculum"] = git.pop("curriculum", {})
    for place, values in moved.items():
        if values == {}:
            continue
        own = result.get("curriculum") or {}
        if not (isinstance(own, Mapping) and isinstance(values, Mapping)):
            key = place if isinstance(own, Mapping) else "curriculum"
            raise UserError(f"`{key}` takes keys, as in {{bins: 10}}. An experiment names its own curriculum.")
        if check:
            _check_agree(own, values, "curriculum", place)
        result["curriculum"] = merged(values, own)
    return result


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """A later layer wins, under whichever of its two names a setting is given."""
    return reduce(merged, map(normalised, layers), {})
