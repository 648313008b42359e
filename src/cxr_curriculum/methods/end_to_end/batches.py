"""Batches of images, from whose features the decoder's own batches are made once the encoder has run."""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.data.imaging.augmentation import augmented, draw_chances, framed
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.end_to_end.arrays import ComputedArray, Placeholders
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.protocol import Examples

CPU = torch.device("cpu")
Read = Callable[[str, np.ndarray], np.ndarray]  # from a kind of feature and rows of images
_KEYS = 2**63
_HOW_TO_READ = (
    "`encoder.train` and `images.augment` need a model whose `Examples.batch` indexes the features and hands them "
    "straight to torch, as in `torch.from_numpy(pooled[rows]).to(device)`. This one {}. Change that, or leave them out."
)


@dataclass
class ImageBatch:
    images: Tensor  # uint8 (distinct images, size, size), or their stored regions before the last stage
    decoders: Callable[[Mapping[str, Tensor]], Any]  # the decoder's batch, from each kind of those images' features


class ImageExamples(Examples):
    """`examples_from(arrays)` gives the decoder's examples. With `frozen_maps`, no pixels are read."""

    def __init__(
        self,
        examples_from: Callable[[Mapping[str, ComputedArray]], Examples],
        arrays: Mapping[str, ComputedArray],
        radiographs: Any,
        frozen_maps: np.ndarray | None,
        settings: ImageSettings,
        size: int,
    ) -> None:
        self.examples_from, self.radiographs, self.frozen_maps = examples_from, radiographs, frozen_maps
        self.settings, self.size = settings, size
        self._thread = threading.local()  # another thread may be making the next batch
        self.arrays = {name: replace(array, read=partial(self._read, name)) for name, array in arrays.items()}
        self.inner = examples_from(self.arrays)
        self.ids, self.references = self.inner.ids, self.inner.references

    def batch(self, rows: np.ndarray, device: torch.device) -> ImageBatch:
        return self._batch(partial(self.inner.batch, rows), device)

    def training_piece(self, draw: Draw, piece: slice, device: torch.device, rng: np.random.Generator) -> ImageBatch:
        """All chance in a batch comes from one key, so it is the same however the batch is cut into pieces."""
        key = int(copy.deepcopy(rng).integers(_KEYS))
        self.pass_over(draw, piece, rng)
        own = np.random.default_rng(key)
        if piece.start:
            with self._reading(self._blank):
                self.inner.pass_over(draw, slice(0, piece.start), own)
        return self._batch(lambda to: self.inner.training_piece(draw, piece, to, copy.deepcopy(own)), device, key)

    def pass_over(self, draw: Draw, piece: slice, rng: np.random.Generator) -> None:
        if piece.start < len(draw.rows) <= piece.stop:
            rng.integers(_KEYS)

    def _batch(self, make: Callable[[torch.device], Any], device: torch.device, key: int | None = None) -> ImageBatch:
        asked: list[np.ndarray] = []

        def noted(name: str, rows: np.ndarray) -> np.ndarray:
            asked.append(rows.ravel())
            return self._blank(name, rows)

        with self._reading(noted):  # a rehearsal, which tells the images that it shows
            make(CPU)
        if not asked:
            raise UserError(_HOW_TO_READ.format("reads none there"))
        rows = np.unique(np.concatenate(asked))
        return ImageBatch(self._images(rows, device, key), partial(self._filled, partial(make, device), rows))

    def _images(self, rows: np.ndarray, device: torch.device, key: int | None) -> Tensor:
        if self.frozen_maps is not None:
            return send(self.frozen_maps[rows], device)
        images = [self.radiographs[row] for row in rows]
        if key is None or not self.settings.augment:
            return send(framed(images, self.settings, self.size), device)
        chances = np.stack([draw_chances(np.random.default_rng([key, 1, row])) for row in rows])
        return augmented(images, chances, self.settings, self.size, device)

    def _filled(self, make: Callable[[], Any], shown: np.ndarray, features: Mapping[str, Tensor]) -> Any:
        placeholders = Placeholders()

        def read(name: str, rows: np.ndarray) -> np.ndarray:
            places = send(np.searchsorted(shown, rows.ravel()), features[name].device)
            chosen = features[name].index_select(0, places).view(*rows.shape, *features[name].shape[1:])
            return placeholders.standing_for(chosen, self.arrays[name].dtype)

        with self._reading(read), placeholders:
            batch = make()
        if placeholders.unused:
            raise UserError(_HOW_TO_READ.format("keeps or changes them in NumPy"))
        return batch

    def _blank(self, name: str, rows: np.ndarray) -> np.ndarray:
        return np.zeros((*rows.shape, *self.arrays[name].shape[1:]), self.arrays[name].dtype)

    def _read(self, name: str, rows: np.ndarray) -> np.ndarray:
        if (read := getattr(self._thread, "read", None)) is None:
            raise UserError(_HOW_TO_READ.format("reads them outside `batch`"))
        return read(name, rows)

    @contextmanager
    def _reading(self, read: Read) -> Iterator[None]:
        self._thread.read = read
        try:
            yield
        finally:
            self._thread.read = None
