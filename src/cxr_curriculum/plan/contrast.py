"""Which settings differ between two systems, in the words of config.yaml."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from cxr_curriculum.plan.experiment_keys import as_word
from cxr_curriculum.plan.experiments import Experiment
from cxr_curriculum.plan.folders import last_parts
from cxr_curriculum.plan.systems import Plan
from cxr_curriculum.reporting.tables.plan import Contrast


def _flat(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each setting's dotted key and value, without the `Hardware` ones."""
    if isinstance(value, BaseModel):
        hardware = {name for name, field in type(value).model_fields.items() if field.exclude}
        value = {name: item for name, item in value if name not in hardware}
    yield key, "set" if isinstance(value, Mapping) else as_word(value)
    for name, item in value.items() if isinstance(value, Mapping) else ():
        yield from _flat(f"{key}.{name}".lstrip("."), item)


def _settings(experiment: Experiment) -> dict[str, str]:
    route = experiment.curriculum.chosen_route
    curriculum = experiment.curriculum.model_copy(update={"route": route}) if route else None
    start = experiment.init_from.name if experiment.init_from else None
    parts = {"curriculum": curriculum, "": experiment.settings, "init_from": start}
    parts |= {"encoder": experiment.encoder, "images": experiment.images}
    # These mappings are one value each, since their keys are the user's and a key of one side alone would be left out.
    parts["data"] = dict(experiment.data) | {"train_on": as_word(experiment.data.train_on) or "own dataset"}
    parts["objective"] = {
        key: as_word(value) for key, value in experiment.objective if key not in ("function", "reads")
    }
    return dict(pair for key, part in parts.items() for pair in _flat(key, part)) | {"model": experiment.model}


def _differing(ours: Iterable[Experiment], theirs: Iterable[Experiment]) -> dict[str, Contrast]:
    """A key that only one side has is left out: the `model` or `curriculum` above it differs."""
    sides = [list(map(_settings, side)) for side in (ours, theirs)]
    cells = sides[0] + sides[1]
    keys = dict.fromkeys(key for cell in cells for key in cell)
    return {
        key: Contrast(*([cell.get(key) for cell in side] for side in sides))
        for key in keys
        if len({cell[key] for cell in cells if key in cell}) > 1
    }


def _without_folders(contrast: Contrast) -> Contrast:
    words = dict.fromkeys(word for word in (*contrast.ours, *contrast.theirs) if word)
    short = last_parts(words)
    return Contrast(*([word and short[word] for word in side] for side in (contrast.ours, contrast.theirs)))


def contrasts(plan: Plan, system: str, baseline: str) -> dict[str, Contrast]:
    """The settings that differ, by key. It is empty for a control or outside predictions, which have none."""
    ours, theirs = (plan.systems[name].cells for name in (system, baseline))
    if not (ours and theirs):
        return {}
    found = {key: _without_folders(contrast) for key, contrast in _differing(ours, theirs).items()}
    own, other = ("shuffled" if name.endswith(".shuffled") else "own" for name in (system, baseline))
    return found | ({"test images": Contrast([own] * len(ours), [other] * len(theirs))} if own != other else {})
