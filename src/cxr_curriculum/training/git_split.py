"""One split of GIT-CXR's examples, tokenised once and served in batches."""

import numpy as np
import polars as pl
import torch

from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.datasets.pixels import PixelStore
from cxr_curriculum.models.git.batch import GitBatch
from cxr_curriculum.models.git.classifier import WholeBatch
from cxr_curriculum.models.git.model import GitCxr
from cxr_curriculum.models.git.packing import send


class GitSplit:
    def __init__(
        self, examples: pl.DataFrame, pixels: PixelStore | np.ndarray, model: GitCxr, classes: np.ndarray | None = None
    ) -> None:
        self.ids: list[str] = examples["id"].to_list()
        self.references: list[str] = examples["reference"].to_list()
        self.pixels, self.classes = pixels, classes
        self.images = examples["images"].list.to_array(model.network.shape.views).to_numpy()
        self.second_views: list[list[int]] = examples["second_views"].to_list()
        texts = examples.select("context", "reference").iter_rows()
        self.texts = [model.text(context, model.tokeniser.encode(reference)) for context, reference in texts]
        self.token_counts = np.array([len(text.tokens) - text.first_scored for text in self.texts])

    def batch(self, rows: np.ndarray, device: torch.device, rng: np.random.Generator | None = None) -> GitBatch:
        images = self.images[rows]
        if rng is not None and images.shape[1] == 2:
            choices = [self.second_views[row] for row in rows]
            images[:, 1] = [choice[rng.integers(len(choice))] for choice in choices]
        distinct, views = np.unique(images, return_inverse=True)
        classes = None if self.classes is None else self.classes[rows]
        texts = [self.texts[row] for row in rows]
        return GitBatch.of(self.pixels[distinct], views.reshape(images.shape), texts, device, classes)

    def training_piece(self, draw: Draw, piece: slice, device: torch.device, rng: np.random.Generator) -> GitBatch:
        batch = self.batch(draw.rows[piece], device, rng)
        if self.classes is not None:
            weights = None if draw.weights is None else send(draw.weights.astype(np.float32), device)
            batch.whole = WholeBatch(send(self.classes[draw.rows].astype(np.int64), device), piece, weights)
            batch.share = float(self.token_counts[draw.rows[piece]].sum() / self.token_counts[draw.rows].sum())
        return batch
