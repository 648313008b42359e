"""An experiment's `objective`, checked against the keys of the one that it names."""

from collections.abc import Mapping, Sequence
from typing import Any

from cxr_curriculum.config.messages import nearest, validated
from cxr_curriculum.config.sections import Extensions
from cxr_curriculum.errors import UserError
from cxr_curriculum.training.objectives.registry import OBJECTIVES
from cxr_curriculum.training.objectives.settings import ObjectiveSettings, OwnObjectiveSettings, WeightedSettings

DEFAULT = ObjectiveSettings().name


def keys_kept(inherited: Mapping[str, Any], name: Any) -> dict[str, Any]:
    """What an experiment that names its own objective keeps of the one that it is `like`: the keys that both have."""
    if inherited.get("name", DEFAULT) == name:
        return dict(inherited)
    shared = OBJECTIVES.get(str(name), WeightedSettings).model_fields
    return {key: value for key, value in inherited.items() if key in shared}


def objective_of(given: Mapping[str, Any], extensions: Extensions, within: Sequence[str]) -> ObjectiveSettings:
    name, key = str(given.get("name") or DEFAULT), ".".join(within)
    given = {**given, "name": name}
    if name in OBJECTIVES:
        return validated(OBJECTIVES[name], given, list(within), f" of `{name}`")
    if name not in extensions.objectives:
        advice = f"{nearest(name, [*OBJECTIVES, *extensions.objectives])} Your own go under `extensions.objectives`."
        raise UserError(f"`{key}`: `{name}` is no objective. {advice}")
    own = extensions.objectives[name]
    for unknown in sorted(map(str, given.keys() - own.settings.keys() - WeightedSettings.model_fields.keys())):
        raise UserError(f"`{key}.{unknown}` is unknown. List it under `extensions.objectives.{name}.settings`.")
    values = own.settings | given | {"function": own.path, "reads": own.needs}
    return validated(OwnObjectiveSettings, values, list(within))
