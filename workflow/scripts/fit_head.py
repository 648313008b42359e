"""Fits the 14-way head on the embeddings of the training studies."""

from pathlib import Path

import numpy as np

from cxr_curriculum.data.inputs import labelled_contents
from cxr_curriculum.encoder.head import read_for_fitting
from cxr_curriculum.encoder.head_fitting import fit_head
from cxr_curriculum.runtime.jobs import Files, StoredTask


class FitHead(StoredTask):
    keepable = True
    embeddings: Path
    studies: Path
    images: Path
    labels: Path
    head: Path

    def contents(self, inputs: Files) -> object:
        return labelled_contents(inputs)


def main(task: FitHead) -> None:
    fit_head(np.load(task.embeddings, mmap_mode="r"), *read_for_fitting(task.studies, task.images, task.labels)).save(
        task.head
    )
