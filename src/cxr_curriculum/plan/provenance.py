"""An experiment's settings as its provenance gives them: under the keys of config.yaml, and only those that it uses."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cxr_curriculum.curriculum.settings import DifficultySettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import ENCODER_NEEDS
from cxr_curriculum.plan.digests import own_digest
from cxr_curriculum.plan.experiments import Experiment, Experiments
from cxr_curriculum.plan.folders import is_local
from cxr_curriculum.plan.routes import is_paced
from cxr_curriculum.plan.specs import modules_of
from cxr_curriculum.runtime.schema import merged


def _without_folders(value: Any, key: str = "") -> Any:
    """Of a file on this machine only the name stays, since provenance travels with exports and pages."""
    if isinstance(value, dict):
        return {name: _without_folders(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_folders(each, key) for each in value]
    return Path(value).name if is_local(key, value) else value


def _curriculum_keys(experiment: Experiment, experiments: Experiments) -> dict[str, Any]:
    curriculum = experiment.curriculum
    by_length = curriculum.chosen_route == "length"
    keys = [
        "scores",
        "reverse",
        "settings",
        *(("bins", "fraction", "reweighted") if by_length else ()),
        *(("pacing", "schedule", "duration") if is_paced(curriculum, experiments.routes) else ()),
    ]
    if curriculum.chosen_route == "fuse" or (by_length and len(curriculum.scores) > 1):
        keys.append("fuse")
    needs = {need for score in curriculum.scores for need in experiments.scores[score].needs}
    needs |= {"folds"} if "held_out" in needs else set()
    return dict.fromkeys(keys, True) | {"difficulty": needs & set(DifficultySettings.model_fields)}


def _own_code(experiment: Experiment, experiments: Experiments) -> dict[str, str]:
    """The digest of each piece of the user's code that the run rests on, by its import path."""
    own, curriculum = experiments.config.extensions, experiment.curriculum
    named = [
        own.objectives.get(experiment.objective.name),
        own.encoders.get(experiment.encoder.kind or ""),
        own.methods.get(experiment.model),
        *(own.metrics.get(name) for name in (str(experiment.training.selection), *experiment.objective.rewarded)),
        *(experiments.scores[name] for name in curriculum.scores),
        own.routes.get(curriculum.route or ""),
    ]
    paths = [
        experiments.methods[experiment.model].model,
        experiments.pacings[curriculum.pacing],
        *(each.path for each in named if each),
    ]
    digests = {}
    for path in (path for path in paths if path and not path.startswith("cxr_curriculum.")):
        with suppress(UserError):  # a missing module stops only the jobs that need it
            digests[path] = own_digest(modules_of([path]))
    return {path: digest for path, digest in digests.items() if digest}


def resolved_settings(experiment: Experiment, experiments: Experiments, changed_only: bool = False) -> dict[str, Any]:
    """With `changed_only`, without those that are at their default, which is the preset `paper`."""

    def dumped(settings: BaseModel, **which: Any) -> dict[str, Any]:
        return settings.model_dump(mode="json", exclude_defaults=changed_only, **which)

    curriculum, start, encoder = experiment.curriculum, experiment.init_from, experiment.encoder
    settings = merged({"model": {"name": experiment.model}}, dumped(experiment.settings, exclude={"search"}))
    settings["objective"] = dumped(experiment.objective, exclude={"function", "reads"})
    settings["data"] = dumped(experiment.data)
    settings["images"] = dumped(experiment.images, include=None if experiment.images.augment else {"size"})
    needs = {*experiment.needs, *(need for score in curriculum.scores for need in experiments.scores[score].needs)}
    if needs & set(ENCODER_NEEDS):
        settings["encoder"] = dumped(
            encoder, exclude={"gpu_batch_size", *(["tuning"] if encoder.depth == "head" else [])}
        )
    if route := curriculum.chosen_route:
        settings["curriculum"] = {"route": route} | dumped(
            curriculum, include=_curriculum_keys(experiment, experiments)
        )
    if start:
        settings["init_from"] = start.name
    return _without_folders(settings) | {"own_code": _own_code(experiment, experiments)}
