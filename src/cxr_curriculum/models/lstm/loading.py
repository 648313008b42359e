"""Rebuilds a trained LSTM model from its two files."""

from pathlib import Path

from safetensors.torch import load_file

from cxr_curriculum import plugins
from cxr_curriculum.models.lstm.base import Blueprint, LstmModel
from cxr_curriculum.storage import read_json


def load_lstm(description: Path, weights: Path) -> LstmModel:
    stored = read_json(description)
    model: LstmModel = plugins.load(stored["class"])(Blueprint.from_json(stored["blueprint"]))
    model.load_state_dict(load_file(weights))
    return model.eval()
