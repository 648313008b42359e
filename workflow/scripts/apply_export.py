"""Writes a report for each of a dataset's test examples with an exported model, in a file for `cxr score`."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.prediction.export import read_export
from cxr_curriculum.prediction.writer import ReportWriter, Study
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.runtime.progress import Meter
from cxr_curriculum.storage import read_json, read_table, write_csv

log = logging.getLogger(__name__)


class ApplyExport(Task):
    export: Path
    studies: Path
    images: Path
    source: Path
    predictions: Path
    exclusions: Path


def main(task: ApplyExport) -> None:
    listed, root = read_table(task.images), Path(read_json(task.source)["root"])
    if listed["member"].is_not_null().any():
        raise UserError(f"An exported model reads image files, and those in {root} are packed. Unpack them.")
    export, test = read_export(task.export.parent), read_table(task.studies).filter(split="test")
    examples, excluded = registry.load(export.examples.function)(test, listed, **dict(export.examples.values))
    examples = examples.with_columns(context="context" if export.context else pl.lit(""))
    if examples.is_empty():
        reasons = "; ".join(excluded["reason"].unique(maintain_order=True)) or "the test split is empty"
        raise UserError(f"No test study of {task.studies} suits this model: {reasons}. Check the dataset's summary.")
    # From the original files, since the model may have been trained with another pixel recipe than this dataset's.
    # Which body parts stay, the dataset has decided.
    writer, written = ReportWriter(task.export.parent, str(choose_device()), chest_only=False), []

    def files(rows: list[int]) -> list[Path]:
        return [root / path for path in listed["path"].gather(rows)]

    def study_of(example: dict[str, Any]) -> Study:
        earlier = example.get("prior_images")
        prior = Study(files(earlier), report=example["prior_report"] or "") if earlier else None
        return Study(files(example["images"]), example["context"], prior=prior)

    studies = map(study_of, examples.iter_rows(named=True))
    results = Meter(writer.write_many(studies), total=len(examples), unit="report")
    for rows, result in zip(examples["images"].to_list(), results, strict=True):
        if result.problem:
            raise UserError(f"{task.images}, rows {rows}: {result.problem}. Restore it, or unset `frozen`.")
        written.append(result.report)
    write_csv(examples.select("id", "reference", prediction=pl.Series(written, dtype=pl.String)), task.predictions)
    write_csv(excluded, task.exclusions)
    if len(excluded):
        log.warning("%d test studies do not suit this model, and are left out: see %s.", len(excluded), task.exclusions)
