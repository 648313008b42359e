"""The 14-way head's probabilities for a run with `data`. A head that learns here is fitted on that run's studies."""

from pathlib import Path

import numpy as np

from cxr_curriculum.data.inputs import Inputs, contents_for
from cxr_curriculum.encoder.head import CHUNK, Head, read_for_fitting
from cxr_curriculum.encoder.head_fitting import fit_head
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import atomic


class SelectProbabilities(StoredTask):
    keepable = True
    pooled: Path | list[Path]
    head: Path | None = None
    labelled: list[Path] | None = None  # studies, images and labels
    probabilities: Path

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ())


def main(task: SelectProbabilities) -> None:
    pooled = Inputs.of({"pooled": task.pooled})["pooled"]
    head = Head.load(task.head) if task.head else fit_head(pooled, *read_for_fitting(*task.labelled or ()))
    parts = [head.probabilities(pooled[start : start + CHUNK]) for start in range(0, len(pooled), CHUNK)]
    with atomic(task.probabilities) as scratch:
        np.save(scratch, np.concatenate(parts))
