"""For each training example, the evidence that its report belongs to its images."""

from pathlib import Path

from cxr_curriculum.data.inputs import Inputs, contents_for
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import write_table


class WeighPairs(StoredTask):
    model: str
    seed: int
    piece_size: int
    evidence: Path

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("train",))


def main(task: WeighPairs) -> None:
    from cxr_curriculum.training.pairing import pair_evidence  # a result in the store needs no torch

    write_table(pair_evidence(task.model, Inputs.of(task.job.inputs), task.seed, task.piece_size), task.evidence)
