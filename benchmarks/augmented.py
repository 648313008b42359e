"""A training step of CNN-HLSTM with a ResNet-50 that learns, on augmented images, against a DataLoader and a loop."""

import copy
import tempfile
import time
from collections.abc import Callable
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from kornia import augmentation
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from transformers import ResNetConfig, ResNetModel

from benchmarks.lstm import FEATURES, WIDTH, invented_reports
from benchmarks.timing import compare
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.data.imaging.pixels import PixelStore
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.data.imaging.shards import write_crops, write_shard
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.interface import save_backbone
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.encoder.settings import IMAGENET_MEAN, IMAGENET_STD, Depth
from cxr_curriculum.methods.end_to_end.method import Design
from cxr_curriculum.methods.end_to_end.model import EndToEndModel
from cxr_curriculum.methods.lstm.batches import LstmBatch
from cxr_curriculum.methods.lstm.method import LSTM_MODELS
from cxr_curriculum.methods.lstm.vocabulary import build_vocabulary
from cxr_curriculum.runtime.devices import choose_device, mixed_precision
from cxr_curriculum.training.feed import BatchLoader
from cxr_curriculum.training.loop import start_training, take_step
from cxr_curriculum.training.settings import TrainingSettings

STUDIES, STORED = 64, (256, 312)
IMAGES = ImageSettings.model_validate({"augment": ["crop", "rotate", "brightness", "contrast"]})


class ImageFiles(Dataset[tuple[Tensor, list[list[int]]]]):
    """The plain way, from files that were resized beforehand."""

    def __init__(self, folder: Path, reports: list[list[list[int]]]) -> None:
        self.folder, self.reports, changes = folder, reports, IMAGES.augment
        self.change = nn.Sequential(
            augmentation.RandomCrop((ResNetEncoder.size,) * 2),
            augmentation.ColorJitter(changes.brightness, changes.contrast),
            augmentation.RandomRotation(changes.rotate, p=1),
        )

    def __len__(self) -> int:
        return len(self.reports)

    def __getitem__(self, study: int) -> tuple[Tensor, list[list[int]]]:
        views = (np.array(Image.open(self.folder / f"{2 * study + view}.png")) for view in range(2))
        return torch.cat([self.change(torch.from_numpy(view)[None, None] / 255) for view in views]), self.reports[study]


def _collated(studies: list[tuple[Tensor, Any]]) -> tuple[Tensor, list[Any]]:
    return torch.cat([images for images, _ in studies]), [report for _, report in studies]


def _plain_steps(
    resnet: Any, decoder: nn.Module, files: ImageFiles, depth: Depth, batch_size: int, steps: int
) -> Callable[[], None]:
    device = choose_device()
    resnet.to(device).eval().requires_grad_(depth == "all").encoder.stages[-1].requires_grad_()
    optimiser = torch.optim.AdamW(
        [each for each in (*resnet.parameters(), *decoder.parameters()) if each.requires_grad]
    )
    optimiser.param_groups[0]["lr"] = TrainingSettings().learning_rate
    on_gpu = {"num_workers": 4, "persistent_workers": True, "pin_memory": True}
    workers: dict[str, Any] = on_gpu if device.type == "cuda" else {}
    batches = chain.from_iterable(repeat(DataLoader(files, batch_size, True, collate_fn=_collated, **workers)))
    mean, std = (torch.tensor(each, device=device)[:, None, None] for each in (IMAGENET_MEAN, IMAGENET_STD))

    def run() -> None:
        for _ in range(steps):
            images, reports = next(batches)
            with mixed_precision(device):
                pooled = resnet((images.to(device) - mean) / std).pooler_output.view(len(reports), 2, -1)
                loss = decoder(LstmBatch(pooled.float(), sentences=reports)).objective
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    return run


def _write_dataset(folder: Path, resnet: nn.Module) -> Inputs:
    rng, reports, ids = np.random.default_rng(0), invented_reports(STUDIES), list(map(str, range(2 * STUDIES)))
    images = rng.integers(0, 256, (len(ids), *STORED), dtype=np.uint8)
    for name, image in zip(ids, images, strict=True):
        Image.fromarray(image).save(folder / f"{name}.png")
    rows = (
        {"image_id": ids[at], "stored_height": len(each), "pixels": each.tobytes()} for at, each in enumerate(images)
    )
    write_shard(rows, folder / "shard.parquet")
    write_crops(ids, [folder / "shard.parquet"], folder / "whole.arrow", None)
    save_file(resnet.state_dict(), folder / "model.safetensors")
    save_backbone(ResNetEncoder.load(str(folder / "model.safetensors")), folder / "backbone.safetensors")
    table = pl.DataFrame({"sentences": reports, "images": np.arange(len(ids)).reshape(-1, 2).tolist()})
    return Inputs(
        train=table.with_columns(**dict.fromkeys(("id", "study_id", "reference"), pl.Series(ids[:STUDIES]))),
        radiographs=PixelStore(folder / "whole.arrow"),
        backbone=folder / "backbone.safetensors",
        frozen_pooled=rng.random((len(ids), FEATURES), dtype=np.float32),
        vocabulary=vars(build_vocabulary(reports, min_count=1)),
    )


def _compared(folder: Path, inputs: Inputs, resnet: nn.Module, depth: Depth, rounds: int) -> dict[str, Any]:
    device, decoder = choose_device(), LSTM_MODELS["cnn_hlstm"].path
    batch_size, steps = (16, 20) if device.type == "cuda" else (4, 1)
    design = Design(decoder=decoder, features=("pooled",), train=depth, images=IMAGES, encoder_name="ResNet-50")
    start = {"design": design.model_dump(), "blueprint": {"width": WIDTH, "dropout": 0.3, "normal_words": ()}}
    model, settings = (
        EndToEndModel.untrained(start, inputs["train"], inputs, 0),
        TrainingSettings(batch_size=batch_size),
    )
    examples = model.to(device).examples(inputs["train"], inputs, training=True)
    files = ImageFiles(folder, examples.inner.sentences.to_pylist())  # type: ignore[attr-defined]
    baseline = _plain_steps(copy.deepcopy(resnet), copy.deepcopy(model.decoder), files, depth, batch_size, steps)
    clock, waits = time.thread_time if device.type == "cpu" and torch.get_num_threads() == 1 else time.perf_counter, []

    class TimedLoader(BatchLoader):
        def to_learn(self, *given: Any) -> Any:
            started, made = clock(), super().to_learn(*given)
            waits.append(clock() - started)
            return made

    state = start_training(model, Plain(STUDIES, batch_size, 0), settings, seed=0, workspace=folder)
    state.feed = TimedLoader(examples, device, batch_size, state.group)

    def ours() -> None:
        for _ in range(steps):
            take_step(state, examples, settings, budget=10**9)

    timing = compare(ours, baseline, rounds)
    state.feed.close()
    return timing | {"share_waiting_for_data": float(np.mean(waits[steps:])) * steps / timing["ours_seconds"]}


def run(rounds: int = 3) -> dict[str, Any]:
    """With all layers learning and, under `last_stage_…`, with that stage alone."""
    torch.manual_seed(0)
    resnet = ResNetModel(ResNetConfig())
    for name, weight in resnet.named_parameters():
        if name.endswith("layer.2.normalization.weight"):  # so that 16 random blocks do not blow the features up
            nn.init.constant_(weight, 0.1)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = _write_dataset(folder := Path(scratch), resnet)
        whole, last = (_compared(folder, inputs, resnet, depth, rounds) for depth in ("all", "last_stage"))
    return whole | {f"last_stage_{name}": value for name, value in last.items() if isinstance(value, float)}
