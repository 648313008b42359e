"""A run: any method's model trained into a folder, loaded from it again, and applied to examples."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file, save

from cxr_curriculum.curriculum.folds import outside_fold
from cxr_curriculum.curriculum.ordering import curriculum_of
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import VERSION
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.devices import choose_device, describe
from cxr_curriculum.runtime.weights import EXPORTED_BASE
from cxr_curriculum.storage import atomic, read_json, write_json, write_table
from cxr_curriculum.training.loop import Trained, train
from cxr_curriculum.training.objectives.interface import Context
from cxr_curriculum.training.processes import SINGLE_PROCESS, ProcessGroup
from cxr_curriculum.training.protocol import ReportModel, report_losses
from cxr_curriculum.training.settings import RunSettings, Start

_LIBRARIES = ("torch", "numpy", "polars")


def model_class(path: str) -> type[ReportModel]:
    found = registry.load(path)
    if not (isinstance(found, type) and issubclass(found, ReportModel)):
        raise UserError(f"{path} is not a subclass of LstmModel or ReportModel. See docs/extending.md.")
    return found


def start_model(path: str, blueprint: Mapping[str, Any], inputs: Inputs, seed: int) -> ReportModel:
    """`inputs` holds the examples `train` and `val` too."""
    training, validation = inputs["train"], inputs["val"]
    if training.is_empty() or validation.is_empty():
        raise UserError(
            f"Training needs training and validation examples; there are {len(training)} and "
            f"{len(validation)}. Check the dataset's splits and the exclusions.csv files."
        )
    kind = model_class(path)
    torch.manual_seed(seed)  # every row of a table starts from the same weights
    return kind.untrained(blueprint, training, inputs, seed)


def load_model(path: str, described: Path, weights: Path) -> ReportModel:
    content = read_json(described)
    if content.get("pretrained") == EXPORTED_BASE:
        content["pretrained"] = {"source": str((described.parent / EXPORTED_BASE).absolute())}
    model = model_class(path).rebuild(content)
    model.load_state_dict(load_file(weights))
    return model.eval()


def starting_model(
    path: str, blueprint: Mapping[str, Any], start: Start | None, inputs: Inputs, seed: int
) -> ReportModel:
    """Untrained or, under `init_from`, with the earlier stage's weights and vocabulary."""
    if start is None:
        return start_model(path, blueprint, inputs, seed)
    folder = start.export or inputs["start_weights"].parent
    earlier = load_model(start.model, folder / "model.json", folder / "weights.safetensors")
    inputs.update(earlier.inherited_inputs())
    model = start_model(path, blueprint, inputs, seed)
    try:
        model.start_from(earlier)
    except RuntimeError as error:
        raise UserError(f"`init_from`: the weights in {folder} do not fit this model. {error}") from None
    return model


def write_run(folder: Path, model: ReportModel, trained: Trained, origin: Mapping[str, Any]) -> None:
    """Write weights.safetensors, model.json, curves.parquet, trace.parquet and provenance.json."""
    weights = {name: value.cpu().contiguous().clone() for name, value in model.state_dict().items()}
    with atomic(folder / "weights.safetensors") as scratch:
        scratch.write_bytes(save(weights, metadata={"format": "pt"}))
    write_json({"description": type(model).__name__} | model.describe(), folder / "model.json")
    write_table(trained.curves, folder / "curves.parquet")
    write_table(trained.trace, folder / "trace.parquet")
    provenance = {
        **origin,
        "steps": len(trained.trace),
        "selected_step": trained.selected_step,
        "device": describe(next(model.parameters()).device),
        "threads": torch.get_num_threads(),
        "versions": {"cxr-curriculum": VERSION, "python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    }
    write_json(provenance, folder / "provenance.json")


class Run(RunSettings):
    """One training, from its input files to its folder."""

    files: Mapping[str, Any]  # the paths of the method's inputs, and of the curriculum's `order` and `duration`
    folder: Path
    workspace: Path
    origin: Mapping[str, Any]  # for provenance.json

    def inputs(self) -> Inputs:
        inputs = Inputs.of({name: file for name, file in self.files.items() if name not in ("order", "duration")})
        if self.curriculum.left_out:
            inputs["train"] = outside_fold(inputs["train"], *self.curriculum.left_out, self.seed)
        return inputs

    def starting_model(self, inputs: Inputs) -> ReportModel:
        return starting_model(self.model, self.blueprint, self.start, inputs, self.seed)

    def __call__(self, group: ProcessGroup = SINGLE_PROCESS) -> None:
        inputs, order, duration = self.inputs(), self.files.get("order"), self.files.get("duration")
        model = self.starting_model(inputs).to(choose_device())
        examples = model.examples(inputs["train"], inputs, training=True)
        context = Context(dict(self.objective.settings), inputs["train"], inputs, self.seed)
        trained = train(
            model.learner,
            curriculum_of(self.curriculum, inputs, order, duration, self.training.batch_size, self.seed),
            examples,
            model.examples(inputs["val"], inputs),
            self.training,
            self.search,
            seed=self.seed,
            run_folder=self.folder,
            workspace=self.workspace,
            checkpoint_seconds=self.checkpoint_seconds,
            group=group,
            objective=registry.load(self.objective.path)(model.learner, context),
        )
        if group.is_main:
            model.after_training(inputs["val"], inputs)
            write_run(self.folder, model, trained, {**self.origin, "processes": group.size})


def training_losses(
    path: str, described: Path, weights: Path, inputs: Inputs, piece_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each training report's negative log-likelihood under a trained model, and its tokens."""
    model = load_model(path, described, weights).to(choose_device())
    examples = model.examples(inputs["train"], inputs)
    return report_losses(model.learner, examples, np.arange(len(examples.ids)), model.loss_batch_size or piece_size)


def with_shuffled_images(examples: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Every example gets the images of another, by a seeded cycle through all of them."""
    order = np.random.default_rng(seed).permutation(len(examples))
    donors = np.empty_like(order)
    donors[order] = np.roll(order, 1)
    return examples.with_columns(examples["images"].gather(donors))
