"""Rebuilds a trained model and its tokeniser from a run's two files, with no network and no transformers."""

from pathlib import Path

from safetensors.torch import load_file

from cxr_curriculum.models.git.blueprint import Blueprint
from cxr_curriculum.models.git.model import GitCxr
from cxr_curriculum.storage import read_json


def load_git(model_json: Path, weights: Path) -> GitCxr:
    model = GitCxr(Blueprint.model_validate(read_json(model_json)))
    model.load_state_dict(load_file(weights))
    return model.eval()
