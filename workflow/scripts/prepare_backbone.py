"""Stores the chosen encoder in the project's own layout: its backbone with a description, or a checkpoint's head."""

from pathlib import Path

from cxr_curriculum.encoder.interface import encoder_class, load_backbone, save_backbone
from cxr_curriculum.encoder.settings import RESNET, CheckpointSettings
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_json


class PrepareBackbone(Task):
    weights: str
    checkpoint: CheckpointSettings | None
    description: str
    backbone: Path | None = None
    card: Path | None = None
    tuned: Path | None = None
    head: Path | None = None
    encoder: str = RESNET
    size: int | None = None


def main(task: PrepareBackbone) -> None:
    if task.tuned:
        encoder = load_backbone(task.tuned)
    elif task.checkpoint:
        encoder, head = encoder_class(task.encoder).load_with_head(task.checkpoint)
        if task.head:
            head.save(task.head)
    else:
        encoder = encoder_class(task.encoder).load(task.weights)
    if task.backbone and task.card:
        save_backbone(encoder.at_size(task.size).eval(), task.backbone)
        write_json({"description": task.description, "weights": task.weights, "width": encoder.width}, task.card)
