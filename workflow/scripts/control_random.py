"""Copies a random training report for each test example."""

from pathlib import Path

import numpy as np

from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(train: Path, test: Path, predictions: Path, seed: int) -> None:
    reports = read_table(train, ["reference"])["reference"]
    examples = read_table(test, ["id", "study_id", "patient_id", "reference"])
    drawn = np.random.default_rng(seed).integers(len(reports), size=examples.height)
    write_table(examples.with_columns(prediction=reports.gather(drawn)), predictions)


if __name__ == "__main__":
    run_script(main)
