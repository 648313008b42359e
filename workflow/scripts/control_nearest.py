"""Copies, for each test example, the report of the training example whose first image is most like its own."""

from pathlib import Path

import numpy as np

from cxr_curriculum.evaluation.controls import nearest
from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(train: Path, test: Path, embeddings: Path, predictions: Path) -> None:
    training, examples = read_table(train, ["images", "reference"]), read_table(test)
    queries, candidates = (table["images"].list.first().to_numpy() for table in (examples, training))
    reports = training["reference"].gather(nearest(np.load(embeddings, mmap_mode="r"), queries, candidates))
    write_table(examples.select("id", "study_id", "patient_id", "reference", prediction=reports), predictions)


if __name__ == "__main__":
    run_script(main)
