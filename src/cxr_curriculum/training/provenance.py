"""Reads what provenance.json says of an experiment: as single settings, and by what differs between runs.

Its key `experiment` holds the settings that the run used, as `plan.provenance` resolves them. Runs of release 0.1
have no such key.
"""

import json
from collections.abc import Mapping
from typing import Any

UNSET = "none"


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Each setting under its dotted key, with its value as one would write it in YAML."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            flat[prefix + key] = f"[{', '.join(map(str, value))}]"
        elif value is not None:
            flat[prefix + key] = json.dumps(value) if isinstance(value, bool) else str(value)
    return flat


def differences(experiments: Mapping[str, Mapping[str, Any]]) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """The settings that all of these share, and for each one its other settings."""
    flat = {name: flattened(settings) for name, settings in experiments.items()}
    first = next(iter(flat.values()), {})
    shared = {key: value for key, value in first.items() if all(each.get(key) == value for each in flat.values())}
    return shared, {name: {key: each[key] for key in each if key not in shared} for name, each in flat.items()}


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """Each setting that differs, with its two values."""
    old, new = flattened(before), flattened(after)
    return {key: (old.get(key, UNSET), new.get(key, UNSET)) for key in old | new if old.get(key) != new.get(key)}


def card_section(provenance: Mapping[str, Any], changed: Mapping[str, Any]) -> str:
    """For a model card. Its lines are indented as code, so that a user's words stay text."""
    whole = flattened(provenance["experiment"])
    shown = {*flattened(changed), "curriculum.duration"}
    lines = "".join(f"    {key}: {' '.join(value.split())}\n" for key, value in whole.items() if key in shown)
    return (
        f"\n## How it was made\n\nTrained with cxr-curriculum {provenance['versions']['cxr-curriculum']}, with these "
        f"settings in place of the defaults. provenance.json has them all.\n\n{lines}"
    )
