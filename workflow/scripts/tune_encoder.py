"""Fine-tunes the whole backbone, or its last stage, on the labels of a dataset's training studies."""

from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import labelled_contents
from cxr_curriculum.encoder.features import CPU_BATCH_SIZE, ImageEncoder, cache_pixels, write_features
from cxr_curriculum.encoder.head import read_for_fitting, write_auroc
from cxr_curriculum.encoder.interface import Depth, encoder_class, save_backbone
from cxr_curriculum.encoder.settings import RESNET, TuningSettings
from cxr_curriculum.encoder.tuning import Classifier, Tuning
from cxr_curriculum.runtime.devices import choose_device, explain_out_of_memory
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import read_table, write_csv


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

    def contents(self, inputs: Files) -> object:
        return labelled_contents(inputs)


def main(task: TuneEncoder) -> None:
    encoder = encoder_class(task.encoder).load(task.weights).eval()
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

    model = Classifier(body, encoder.width, train)
    piece_size = CPU_BATCH_SIZE if device.type == "cpu" else task.gpu_batch_size
    with explain_out_of_memory("encoder.gpu_batch_size"):
        tuning = Tuning(model, inputs, train, val, task.settings, device, piece_size)
        tuning.run(task.workspace / "state.pt")
        write_auroc(tuning.validation_logits().cpu().numpy(), val, task.auroc)
    write_csv(pl.DataFrame(tuning.curve), task.curve)
    model.head().save(task.head)
    save_backbone(encoder, task.backbone)
