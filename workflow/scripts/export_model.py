"""Copy a run into a folder of its own, with its preprocessing, the code that runs it and a model card."""

import shutil
from pathlib import Path
from typing import Any

from cxr_curriculum.data.trained_on import STUDIES_FILE, record_training
from cxr_curriculum.prediction.export import Export, model_card, write_code
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.runtime.store.files import file_digest
from cxr_curriculum.runtime.weights import EXPORTED_BASE, checkpoint_files, complete_checkpoint
from cxr_curriculum.storage import atomic, read_json, read_table, write_json, write_text
from cxr_curriculum.training.curves import kept_point
from cxr_curriculum.training.provenance import card_section


class ExportModel(Task):
    described: Path
    weights: Path
    curves: Path
    train: Path
    provenance: Path
    studies: list[Path]  # of the datasets that it learnt from
    start: Path | None = None  # the export that it started from
    backbone: Path | None = None
    changed: dict[str, Any]  # its settings that are not at their default
    facts: dict[str, Any]  # the fields of Export that are known before training
    seed: int
    framing: str
    decoding: str
    export: Path
    card: Path

    def written(self) -> list[Path]:
        names = [*read_json(self.export)["sha256"], "code", "inference.py", "environment.yaml"]
        return [*super().written(), *(self.export.parent / name for name in names)]


def main(task: ExportModel) -> None:
    folder, described = task.export.parent, read_json(task.described)
    files = {file.name: file for file in (task.described, task.weights, task.backbone) if file}
    shutil.rmtree(folder / EXPORTED_BASE, ignore_errors=True)
    if isinstance(base := described.get("pretrained"), dict):
        checkpoint = checkpoint_files(complete_checkpoint(base["source"], "weights"))
        files |= {f"{EXPORTED_BASE}/{file.name}": file for file in checkpoint}
    for name, file in files.items():
        with atomic(folder / name) as scratch:
            shutil.copyfile(file, scratch)
    if isinstance(base, dict):
        write_json(described | {"pretrained": EXPORTED_BASE}, folder / task.described.name)
    made = read_json(task.provenance)
    shared = {key: made[key] for key in ("experiment", "rewarded", "code_digest", "versions")}
    write_json(shared, folder / "provenance.json")
    record_training([read_table(file).filter(split="train") for file in task.studies], task.start, folder)
    export = Export(
        **task.facts,
        seed=task.seed,
        family=described.get("family", "own"),
        description=described["description"],
        views=len(read_table(task.train, ["images"])["images"][0]),
        sha256={name: file_digest(folder / name) for name in (*files, "provenance.json", STUDIES_FILE)},
    )
    validation = described.get("validation") or {"the score": kept_point(read_table(task.curves))["score"]}
    write_text(
        model_card(export, validation, task.framing, task.decoding) + card_section(made, task.changed), task.card
    )
    write_code(export, folder, described.get("libraries", ()))
    write_json(export.model_dump(mode="json"), task.export)
