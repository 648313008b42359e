"""Fits the 14-way head on the embeddings of the training studies."""

from pathlib import Path

import numpy as np

from cxr_curriculum.jobs import run_script
from cxr_curriculum.training.encoder_head import fit_head
from cxr_curriculum.training.encoder_labels import read_for_fitting


def main(embeddings: Path, studies: Path, images: Path, labels: Path, head: Path) -> None:
    fit_head(np.load(embeddings, mmap_mode="r"), *read_for_fitting(studies, images, labels)).save(head)


if __name__ == "__main__":
    run_script(main, reuse=True)
