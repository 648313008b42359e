"""Fine-tunes the whole backbone, or its last stage, on the labels of a dataset's training studies."""

from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.data.inputs import labelled_contents
from cxr_curriculum.encoder.features import ImageEncoder, cache_pixels, images_at_a_time, write_features
from cxr_curriculum.encoder.head import read_for_fitting, write_auroc
from cxr_curriculum.encoder.interface import encoder_class, save_backbone
from cxr_curriculum.encoder.settings import RESNET, Depth, TuningSettings
from cxr_curriculum.runtime.devices import choose_device, explain_out_of_memory
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.runtime.migrations.tuning import EARLIER_STATE, take_over_tuning
from cxr_curriculum.storage import read_table, write_csv
from cxr_curriculum.training import loop
from cxr_curriculum.training.classifier import Classifier, LabelledExamples, loop_settings
from cxr_curriculum.training.settings import SearchSettings


class TuneEncoder(StoredTask):
    keepable = True
    weights: str
    depth: Depth
    settings: TuningSettings
    gpu_batch_size: int
    studies: Path
    images: Path
    labels: Path
    shards: list[Path]
    backbone: Path
    head: Path
    auroc: Path
    curve: Path
    encoder: str = RESNET
    size: int | None = None
    checkpoint_seconds: float = 120

    def contents(self, inputs: Files) -> object:
        return labelled_contents(inputs)


def main(task: TuneEncoder) -> None:
    encoder = encoder_class(task.encoder).load(task.weights).at_size(task.size).eval()
    device = choose_device()
    train, val = read_for_fitting(task.studies, task.images, task.labels)
    # Only these images are cached, so their rows are renumbered.
    used = np.union1d(train.rows, val.rows)
    train, val = (split._replace(rows=np.searchsorted(used, split.rows)) for split in (train, val))
    image_ids = read_table(task.images, ["image_id"])["image_id"].gather(used).to_list()
    # What learns is fed from a cache, so that no epoch decodes an image.
    body, frozen_stages = encoder.tuning(task.depth)
    if frozen_stages:
        frozen = ImageEncoder(encoder, device, task.gpu_batch_size, frozen_stages)
        [regions] = write_features(frozen, task.shards, image_ids, ["regions"], task.workspace, task.job.threads)
        inputs = np.load(regions, mmap_mode="r")
    else:
        inputs = cache_pixels(task.shards, image_ids, task.workspace, encoder.size)

    training, validation = LabelledExamples(inputs, train), LabelledExamples(inputs, val)
    settings = loop_settings(task.settings, len(train.rows), images_at_a_time(device, task.gpu_batch_size))
    model, seed = Classifier(body, encoder.width, train, settings.piece_size).to(device), task.settings.seed
    order = Plain(len(train.rows), settings.batch_size, seed)
    if (task.workspace / EARLIER_STATE).exists():
        state = loop.start_training(model, order, settings, seed, task.workspace)
        take_over_tuning(state, len(train.rows), settings.batch_size)
    with explain_out_of_memory("encoder.gpu_batch_size"):
        trained = loop.train(
            model,
            order,
            training,
            validation,
            settings,
            SearchSettings(),
            seed=seed,
            run_folder=task.curve.parent,
            workspace=task.workspace,
            checkpoint_seconds=task.checkpoint_seconds,
        )
        write_auroc(model.logits(validation).numpy(), val, task.auroc)
    curve = trained.curves.select(pl.col("epoch").cast(pl.Int64), "step", "val_loss", "val_auroc")
    write_csv(curve.fill_nan(None), task.curve)
    model.fitted_head().save(task.head)
    save_backbone(encoder, task.backbone)
