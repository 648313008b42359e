"""Brings the export.json of an earlier release up to date. The values here are history, and never change."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cxr_curriculum.storage import read_json

_METHODS = "cxr_curriculum.methods"
_LSTM_MODULES = {name: name for name in ("base", "flat", "hierarchical", "spatial", "attending")} | {
    "nic": "flat",
    "adaptive": "spatial",
    "cnn_hlstm": "hierarchical",
    "dual": "attending",
    "co_attention": "attending",
}
_MOVED = {f"cxr_curriculum.models.lstm.{old}": f"{_METHODS}.lstm.{new}" for old, new in _LSTM_MODULES.items()}


def _present_path(path: str) -> str:
    module, colon, name = path.partition(":")
    return f"{_MOVED.get(module, module)}{colon}{name}"


def implied_by_family(family: str, views: int, described: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that release 0.1 left out of an export, which named only its family. `described` is its model.json."""
    if family == "git":
        values = {"views": "sv" if views == 1 else "mv"}
        function = f"{_METHODS}.git.examples:git_examples"
        examples = {"name": f"git-{values['views']}", "function": function, "values": values, "protocol": "gitcxr"}
        model, needs = f"{_METHODS}.git.model:GitCxr", ["pixels"]
    else:
        values = {"per_example": "single" if views == 1 else "pair"}
        function = f"{_METHODS}.lstm.examples:cmcl_examples"
        examples = {"name": "cmcl", "function": function, "values": values, "protocol": "r2gen"}
        if family == "lstm":
            model, needs = described["class"], ["pooled", "regions"]
        else:
            model, needs = f"{_METHODS}.consensus.model:BestModel", ["grids"]
    return {"model": model, "needs": needs, "stage": described.get("stage"), "examples": examples}


def upgraded_export(export: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The content of `folder`'s export.json, with all of today's keys and with its model's class at today's place."""
    if "model" not in export:
        export = implied_by_family(export["family"], export["views"], read_json(folder / "model.json")) | export
    return export | {"model": _present_path(export["model"])}
