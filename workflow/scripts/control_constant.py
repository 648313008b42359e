"""Writes one and the same report for every test example."""

from pathlib import Path

import polars as pl

from cxr_curriculum.evaluation.controls import constant_report
from cxr_curriculum.evaluation.selection import Selection
from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(train: Path, val: Path, test: Path, predictions: Path, selection: Selection) -> None:
    training, validation = (read_table(path, ["reference"])["reference"].to_list() for path in (train, val))
    report = constant_report(training, validation, selection)
    examples = read_table(test, ["id", "study_id", "patient_id", "reference"])
    write_table(examples.with_columns(prediction=pl.lit(report)), predictions)


if __name__ == "__main__":
    run_script(main)
