"""The head's probability of each observation for every image, or their AUROC over the validation images."""

from pathlib import Path

import numpy as np

from cxr_curriculum.encoder.head import Head, read_labelled, write_auroc
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import atomic


class ApplyHead(Task):
    embeddings: Path
    head: Path
    probabilities: Path | None = None
    # A rule of its own asks for this, so that the probabilities never wait for the labeller.
    auroc: Path | None = None
    labelled: tuple[Path, Path, Path] | None = None  # studies, images and labels


def main(task: ApplyHead) -> None:
    probabilities = Head.load(task.head).probabilities(np.load(task.embeddings, mmap_mode="r"))
    if task.probabilities:
        with atomic(task.probabilities) as scratch:
            np.save(scratch, probabilities)
    if task.auroc and task.labelled:
        val = read_labelled(*task.labelled, "val")
        write_auroc(probabilities[val.rows], val, task.auroc)
