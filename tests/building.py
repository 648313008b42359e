"""The package's `Builder`, with tiny models and a dozen made-up studies."""

from cxr_curriculum.commands.selftest import building
from cxr_curriculum.commands.selftest.building import DATA, WORK, write_array, write_images, write_pixels, write_studies
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.storage import read_table
from cxr_curriculum.training.runs import load_model

__all__ = ["DATA", "WORK", "Builder", "write_array", "write_dataset", "write_pixels"]
SPLITS = ["train"] * 7 + ["val"] * 2 + ["test"] * 3
TINY = {
    "cmcl": {"examples": {"min_word_count": 1}, "model": {"width": 8}, "training": {"epochs": 2, "batch_size": 4}},
    "git": {
        "small": {"width": 8, "layers": 1, "image_size": 16},
        "text": {"max_tokens": 24, "context_tokens": 5},
        "training": {"epochs": 2, "batch_size": 4},
    },
    "best": {"styles": 2, "model": {"width": 8}, "training": {"epochs": 2}, "writing": {"drafts": 2, "revisions": 0}},
}


def write_dataset(splits=SPLITS, findings=None, views=("PA", "LL")):
    """Into the working folder, as ingest and the encoder would. Gives the pixels."""
    findings = findings or [
        "no effusion. " * (1 + number % 3) + "a mass. " * (number % 2) + "zzz zzz" * (split != "train")
        for number, split in enumerate(splits)
    ]
    return write_images(write_studies(splits, findings, views))


class Builder(building.Builder):
    def __init__(self, **settings):
        config = load_config(merged(TINY, settings))
        check_design(config)
        super().__init__(config)
        self.trained = []  # the runs that the store did not have

    def do(self, main, task):
        def counted(task):
            if task.job.spec["script"] == "train":
                self.trained.append(task.curves.parent.parent.name)
            main(task)

        super().do(counted, task)

    def run(self, system, seed=0):
        """The folder of a run, with its predictions."""
        return self.make(WORK / f"runs/{system}/seed{seed}/predictions.parquet").parent

    def predictions(self, system, seed=0):
        return read_table(self.run(system, seed) / "predictions.parquet")

    def model(self, system):
        folder, path = self.run(system), self.plan.experiments[system].method.model
        return load_model(path, folder / "model.json", folder / "weights.safetensors")
