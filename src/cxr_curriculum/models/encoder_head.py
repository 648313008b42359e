"""The encoder's 14-way head: one logistic regression an observation, on the pooled features."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import expit

from cxr_curriculum.storage import VERSION_METADATA, atomic


class Head(NamedTuple):
    weight: np.ndarray  # (observations, width)
    bias: np.ndarray

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return expit(features @ self.weight.T + self.bias)

    def save(self, path: Path) -> None:
        tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in self._asdict().items()}
        with atomic(path) as scratch:
            scratch.write_bytes(save(tensors, VERSION_METADATA))

    @classmethod
    def load(cls, path: Path) -> "Head":
        return cls(**load_file(path))
