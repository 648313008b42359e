"""Store every image's features: pooled, as regions, as a coarse grid of one stage, or as that stage's whole maps."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from filelock import Timeout

from cxr_curriculum.data.inputs import pixels_digest
from cxr_curriculum.encoder.settings import STAGES
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.runtime.store.files import content_of
from cxr_curriculum.storage import read_table


class Embed(StoredTask):
    keepable = True
    kind: Literal["pooled", "regions", "grids", "maps"]
    stage: int | None
    backbone: Path
    images: Path
    shards: list[Path]
    gpu_batch_size: int
    features: Path

    def contents(self, inputs: Files) -> object:
        image_ids = read_table(inputs["images"], ["image_id"])["image_id"]
        return [content_of(inputs["backbone"]), pixels_digest(inputs["shards"], image_ids)]


def _spare_a_pass(task: Embed, pooled: Path) -> None:
    """The pooled features come free with the regions, so the job that asks for them finds them in the store."""
    spec = task.job.spec | {"values": task.job.spec["values"] | {"kind": "pooled"}}
    pooling = Embed(
        **{name: getattr(task, name) for name in Embed.model_fields} | {"job": replace(task.job, spec=spec)}
    )
    with suppress(Timeout), pooling.entry.lock(wait=False):
        if not pooling.entry.finished:
            pooling.entry.save([pooled], pooling.about())
            pooling.entry.note_use(task.features.with_name("embeddings.npy"), "")


def main(task: Embed) -> None:
    # Here, so that a job whose result is in the store returns without importing torch.
    from cxr_curriculum.encoder.features import ImageEncoder, open_encoder, write_features
    from cxr_curriculum.encoder.interface import load_backbone
    from cxr_curriculum.runtime.devices import choose_device

    if task.kind == "maps":
        encoder = ImageEncoder(load_backbone(task.backbone), choose_device(), task.gpu_batch_size, STAGES - 1)
    else:
        encoder = open_encoder(task.backbone, choose_device(), task.stage, task.gpu_batch_size)
    image_ids = read_table(task.images, ["image_id"])["image_id"].to_list()
    kinds = {"pooled": ["pooled"], "regions": ["regions", "pooled"]}.get(task.kind, ["regions"])
    written, *pooled = write_features(encoder, task.shards, image_ids, kinds, task.workspace, task.job.threads)
    if pooled:
        _spare_a_pass(task, *pooled)
    written.replace(task.features)
