"""Write the test split's reports with any method's trained model, and the losses behind `image_gain`."""

from pathlib import Path

import polars as pl

from cxr_curriculum.data.inputs import Inputs, contents_for
from cxr_curriculum.data.trained_on import check_unseen
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import write_table
from cxr_curriculum.training.settings import SearchSettings


class Generate(StoredTask):
    model: str
    described: Path
    weights: Path
    search: SearchSettings
    shuffled: bool  # the control: each example gets another's images
    seed: int = 0
    predictions: Path
    losses: Path
    piece_size: int
    start: Path | None = None  # the export that its training started from
    dataset: str = ""

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("test",))


def main(task: Generate) -> None:
    # Here, so that a job whose result is in the store returns without importing torch.
    from cxr_curriculum.runtime.devices import choose_device
    from cxr_curriculum.training.image_gain import UNMEASURED, image_losses
    from cxr_curriculum.training.runs import load_model, with_shuffled_images

    inputs = Inputs.of(task.job.inputs)
    if task.start:
        check_unseen(task.start, inputs.pop("studies").filter(split="test"), task.dataset)
    test = with_shuffled_images(inputs["test"], task.seed) if task.shuffled else inputs["test"]
    model = load_model(task.model, task.described, task.weights).to(choose_device())
    reports = model.write_reports(test, inputs, task.search)
    losses = UNMEASURED if task.shuffled else image_losses(model, test, inputs, task.seed, task.piece_size)
    write_table(losses, task.losses)
    identified = test.select("id", "study_id", "patient_id", "reference")
    write_table(identified.with_columns(prediction=pl.Series(reports, dtype=pl.String)), task.predictions)
