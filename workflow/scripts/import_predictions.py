"""Takes someone else's file of predictions as a run on the test set."""

from pathlib import Path

from cxr_curriculum.evaluation.reading.prediction_files import on_test_set, read_predictions
from cxr_curriculum.methods.git.examples import IMPRESSION_MARKER, target
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.runtime.registry import load
from cxr_curriculum.storage import read_table, write_table


class ImportPredictions(Task):
    file: Path
    test: Path
    predictions: Path
    encoding: str
    own_ids: str | None = None


def main(task: ImportPredictions) -> None:
    test = read_table(task.test)
    report = target if test["reference"].str.starts_with(IMPRESSION_MARKER).all() else None
    written = read_predictions(task.file, test, task.encoding, load(task.own_ids) if task.own_ids else None, report)
    write_table(on_test_set(written, task.file, test, task.test), task.predictions)
