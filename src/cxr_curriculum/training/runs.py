"""The files of a run's folder."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import nn

from cxr_curriculum.devices import describe
from cxr_curriculum.installation import VERSION
from cxr_curriculum.jobs import Job
from cxr_curriculum.storage import atomic, write_json, write_table
from cxr_curriculum.training.loop import Trained

_LIBRARIES = ("torch", "numpy", "polars")


def write_run(folder: Path, model: nn.Module, description: dict[str, Any], trained: Trained, job: Job) -> None:
    """Write weights.safetensors, model.json (`description`), curves.parquet, trace.parquet and provenance.json."""
    weights = {name: value.cpu().contiguous().clone() for name, value in model.state_dict().items()}
    with atomic(folder / "weights.safetensors") as scratch:
        scratch.write_bytes(save(weights, metadata={"format": "pt"}))
    write_json(description, folder / "model.json")
    write_table(trained.curves, folder / "curves.parquet")
    write_table(trained.trace, folder / "trace.parquet")
    spec = json.loads(job.spec)
    provenance = {
        "settings": spec["values"],
        "code_digest": spec["code"],
        "fingerprint": job.fingerprint,
        "steps": len(trained.trace),
        "selected_step": trained.selected_step,
        "device": describe(next(model.parameters()).device),
        "threads": torch.get_num_threads(),
        "versions": {"cxr-curriculum": VERSION, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }
    write_json(provenance, folder / "provenance.json")
