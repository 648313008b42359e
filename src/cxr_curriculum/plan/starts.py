"""`init_from`: whether an earlier stage fits the run that starts from it."""

from itertools import product
from pathlib import Path
from typing import Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.experiments import Experiment, Experiments
from cxr_curriculum.plan.exported import Exported
from cxr_curriculum.plan.ingest import catalogue_of
from cxr_curriculum.plan.provenance import resolved_settings
from cxr_curriculum.prediction.export import read_export
from cxr_curriculum.training.provenance import changes

_OF_ONE_STAGE = ("training", "objective", "curriculum", "dataset", "data", "init_from", "own_code")


def _shape(stage: Experiment | Exported, experiments: Experiments, with_encoder: bool) -> dict[str, Any]:
    """The settings that decide a model's weights, its vocabulary, and what its inputs mean."""
    if isinstance(stage, Exported):
        settings, examples = stage.settings, stage.examples
    else:
        layout = experiments.config.datasets[experiments.config.dataset].layout
        settings = resolved_settings(stage, experiments)
        examples = dict(stage.method.examples(stage.settings, layout).values)
    shape = {key: value for key, value in settings.items() if key not in (*_OF_ONE_STAGE, "encoder")}
    if "per_example" in examples:  # what null stands for depends on the dataset
        shape["examples"] = shape.get("examples", {}) | {"images": examples["per_example"]}
    if with_encoder:
        shape["encoder"] = settings.get("encoder", {}) | {"train": None}
    return shape | {"images": {"size": settings["images"].get("size")}}


def _whole_paths(stage: Experiment, with_encoder: bool) -> dict[str, Any]:
    """Provenance keeps a path's last part alone, which two checkpoints may share."""
    pretrained = stage.method.pretrained(stage.settings)
    return {
        "weights": pretrained and pretrained.source,
        "encoder.weights": stage.encoder.start if with_encoder else None,
    }


def check_fits(experiment: Experiment, experiments: Experiments) -> None:
    start = experiment.init_from
    assert start
    # An export brings its encoder with it. A difficulty score may use one that the model does not.
    with_encoder = isinstance(start, Experiment) and start.reads_encoder and experiment.reads_encoder
    differing = changes(*(_shape(stage, experiments, with_encoder) for stage in (start, experiment)))
    if isinstance(start, Experiment):
        differing |= changes(_whole_paths(start, with_encoder), _whole_paths(experiment, with_encoder))
    if "model.name" in differing:
        differing = {"model": differing["model.name"]}
    free = set(experiment.method.free_between_stages)
    said = [
        f"`{key}` is {old} there and {new} here"
        for key, (old, new) in differing.items()
        if free.isdisjoint([key, *key.split(".")])
    ]
    if said:
        raise UserError(
            f"`experiments.{experiment.name}.init_from`: the weights or vocabulary of {start.name} would not "
            f"fit, since {', '.join(said)}. Give both stages the same."
        )


def unguarded_datasets(experiment: Experiment, home: str) -> list[tuple[str, str]]:
    """Pairs of a dataset that an earlier stage learnt from, and one of this stage that it was not kept apart from."""
    pairs = set()
    for stage in experiment.stages[:-1]:
        learnt = stage.data.shares(home)
        pairs |= set(product(learnt, experiment.data.shares(home).keys() - {home, *learnt}))
    return sorted(pairs)


def check_export(config: Config, dataset: str, folder: Path) -> None:
    """It must be whole, and must not have learnt from the patients that this run is tested on."""
    from cxr_curriculum.data.text.sections import with_sections  # these import polars, which planning does without
    from cxr_curriculum.data.trained_on import check_unseen

    read_export(folder)
    settings = config.datasets[dataset]
    if settings.layout == "demo":
        return  # its phantoms may not be drawn yet, so only the job that writes the test reports can tell
    test = catalogue_of(config, dataset).studies.filter(split="test")
    check_unseen(folder, with_sections(test, settings.section_headers), dataset)
