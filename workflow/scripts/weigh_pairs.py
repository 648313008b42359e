"""For each training example, the evidence that its report belongs to its images."""

from pathlib import Path

from cxr_curriculum.curriculum.pairing import pair_evidence
from cxr_curriculum.data.inputs import Inputs, contents_for
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import write_table


class WeighPairs(StoredTask):
    seed: int
    evidence: Path

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("train",))


def main(task: WeighPairs) -> None:
    inputs = Inputs.of(task.job.inputs)
    write_table(pair_evidence(inputs["train"], inputs["pooled"], task.seed), task.evidence)
