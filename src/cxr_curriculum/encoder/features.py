"""Runs a frozen encoder: on a few images, or on a whole dataset, carrying on after a kill."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.data.imaging.pixels import iter_pixels
from cxr_curriculum.data.imaging.resize import squash
from cxr_curriculum.encoder.interface import STAGES, Encoder, as_maps, load_backbone
from cxr_curriculum.encoder.row_files import RowFiles
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import explain_out_of_memory, mixed_precision
from cxr_curriculum.runtime.progress import Meter

log = logging.getLogger(__name__)

CPU_BATCH_SIZE, GPU_BATCH_SIZE = 16, 64
GRID = 4
CPU = torch.device("cpu")


class Features(NamedTuple):
    pooled: np.ndarray  # float32 (images, width): the mean of the regions
    regions: np.ndarray  # float16 (images, regions, width): a square, row by row


def images_at_a_time(device: torch.device, gpu_batch_size: int = GPU_BATCH_SIZE) -> int:
    return CPU_BATCH_SIZE if device.type == "cpu" else gpu_batch_size


def grids_of(maps: Tensor) -> Tensor:
    """From (images, channels, side, side) to the cells of a coarse grid, (images, cells, channels)."""
    return functional.adaptive_avg_pool2d(maps, GRID).flatten(2).mT


class ImageEncoder:
    """A frozen encoder, read after `stages` stages. On a GPU, `encoder` is moved there."""

    def __init__(
        self, encoder: Encoder, device: torch.device = CPU, gpu_batch_size: int = GPU_BATCH_SIZE, stages: int = STAGES
    ) -> None:
        self.device, self.size = device, encoder.size
        self.maps = encoder.eval().to(device).embedding(stages, device)
        self.batch_size = images_at_a_time(device, gpu_batch_size)

    @staticmethod
    def of(
        encoder: Encoder, device: torch.device, grid_stage: int | None, gpu_batch_size: int = GPU_BATCH_SIZE
    ) -> "ImageEncoder":
        """With a `grid_stage`, it gives that stage's grids."""
        return (GridEncoder if grid_stage else ImageEncoder)(encoder, device, gpu_batch_size, grid_stage or STAGES)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray]) -> Features:
        """Features of one batch of 8-bit grey images as ingest stores them. Each is squashed whole to a square."""
        pixels = torch.from_numpy(np.stack([squash(image, self.size) for image in images]))
        with explain_out_of_memory("encoder.gpu_batch_size"), mixed_precision(self.device):
            maps = self.maps(pixels.to(self.device))
        regions = maps.permute(0, 2, 3, 1).float().flatten(1, 2)
        if not regions.abs().max().half().isfinite():
            raise UserError("The encoder's features are not finite, or too large for float16. Choose other weights.")
        return Features(regions.mean(1).cpu().numpy(), regions.half().contiguous().cpu().numpy())

    def stream(self, images: Iterable[np.ndarray], threads: int = 1) -> Iterator[Features]:
        """Features batch by batch, in order.

        Each thread takes whole batches, so no core waits for another and the values do not depend on `threads`.
        """
        remaining, own_threads = iter(images), torch.get_num_threads()
        pending: deque[Future[Features]] = deque()
        # On a GPU, one thread prepares its batch while the other's is running.
        workers = threads if self.device.type == "cpu" else min(threads, 2)
        try:
            with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
                while batch := list(islice(remaining, self.batch_size)):
                    pending.append(pool.submit(self, batch))
                    if len(pending) > 2 * workers:
                        yield pending.popleft().result()
                while pending:
                    yield pending.popleft().result()
        finally:
            torch.set_num_threads(own_threads)


class GridEncoder(ImageEncoder):
    """An encoder whose regions are the cells of a coarse grid over a middle stage.

    An ImageNet network's last stage, pooled over the image, has lost much of what shows a heart's width or a haze.
    """

    def __call__(self, images: Sequence[np.ndarray]) -> Features:
        pooled, regions = super().__call__(images)
        return Features(pooled, grids_of(as_maps(torch.from_numpy(regions).float())).half().contiguous().numpy())


def open_encoder(
    backbone: Path, device: torch.device = CPU, grid_stage: int | None = None, gpu_batch_size: int = GPU_BATCH_SIZE
) -> ImageEncoder:
    """The frozen encoder in a backbone.safetensors."""
    return ImageEncoder.of(load_backbone(backbone), device, grid_stage, gpu_batch_size)


def pixels_by_row(shards: Sequence[Path], image_ids: Sequence[str]) -> Iterator[tuple[int, np.ndarray]]:
    """Each of the named images once, in the shards' order, with its position in `image_ids`."""
    waiting = {image_id: row for row, image_id in enumerate(image_ids)}
    for image_id, pixels in iter_pixels(shards):
        if image_id in waiting:
            yield waiting.pop(image_id), pixels
    if waiting:
        raise UserError(f"{shards[0].parent} lacks {len(waiting)} of the images. Delete that folder and run again.")


def cache_pixels(shards: Sequence[Path], image_ids: Sequence[str], folder: Path, size: int) -> np.ndarray:
    """Whole images squashed to a square, exactly as the encoder will see them when it embeds."""
    path = folder / "pixels.npy"
    files = RowFiles([path], len(image_ids), (row for row, _ in pixels_by_row(shards, image_ids)))
    if files.done < len(image_ids):
        for row, pixels in islice(pixels_by_row(shards, image_ids), files.done, None):
            files.write([row], squash(pixels, size)[None])
    return np.load(path, mmap_mode="r")


def write_features(
    encoder: ImageEncoder,
    shards: Sequence[Path],
    image_ids: Sequence[str],
    kinds: Sequence[str],
    folder: Path,
    threads: int = 1,
) -> list[Path]:
    """One .npy file in `folder` for each of `kinds` (pooled, regions), with rows as in `image_ids`."""
    paths = [folder / f"{kind}.npy" for kind in kinds]
    files = RowFiles(paths, len(image_ids), (row for row, _ in pixels_by_row(shards, image_ids)))
    log.info("Encoding %d images, of which %d are done.", len(image_ids), files.done)
    if files.done == len(image_ids):
        return paths
    remaining = islice(pixels_by_row(shards, image_ids), files.done, None)
    rows: deque[int] = deque()

    def images() -> Iterator[np.ndarray]:
        for row, pixels in remaining:
            rows.append(row)
            yield pixels

    with Meter(total=len(image_ids), initial=files.done, desc="Encoding", unit="image") as bar:
        for features in encoder.stream(images(), threads):
            batch = [rows.popleft() for _ in features.pooled]
            files.write(batch, *(getattr(features, kind) for kind in kinds))
            bar.update(len(batch))
    return paths
