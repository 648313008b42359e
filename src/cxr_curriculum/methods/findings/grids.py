"""The encoder's grids by example. It must not import the labeller, or an edit to that would retrain every model."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import Inputs, image_rows
from cxr_curriculum.encoder.head import CHUNK, Head


@dataclass(frozen=True)
class ExampleGrids:
    """Reads like an array with a row for each example, all its views side by side. The features stay on disk."""

    grids: np.ndarray  # (images, cells, channels)
    images: np.ndarray  # (examples, views)

    @classmethod
    def of(cls, examples: pl.DataFrame, inputs: Inputs) -> "ExampleGrids":
        return cls(inputs["grids"], image_rows(examples))

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        cells = self.grids[self.images[rows]]
        return cells.reshape(len(cells), -1).astype(np.float32)

    def probabilities(self, head: Head) -> np.ndarray:
        parts = [head.probabilities(self[start : start + CHUNK]) for start in range(0, len(self), CHUNK)]
        return np.concatenate([np.zeros((0, len(head.bias)), np.float32), *parts])
