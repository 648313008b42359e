"""An experiment's keys as a user writes them: their spellings, and how they are laid over others."""

from collections.abc import Mapping
from types import NoneType
from typing import Any, get_args

from pydantic import BaseModel

from cxr_curriculum.config.parsing import nested
from cxr_curriculum.data.imaging.settings import by_name
from cxr_curriculum.plan.objectives import keys_kept
from cxr_curriculum.runtime.schema import merged

DIFFICULTIES = ("d1", "d2", "d3", "d4")
_SHORTHANDS = {
    "none": None,
    "length": {"scores": (), "route": "length", "pacing": None},
    "cmcl": {"scores": DIFFICULTIES, "route": "dynamic"},
}
Raw = dict[str, Any]


def dotted(values: Mapping[Any, Any], prefix: str = "") -> Raw:
    flat: Raw = {}
    for key, value in values.items():
        flat |= dotted(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _nested(values: Any) -> Any:
    """As `nested`, at every depth."""
    if not isinstance(values, Mapping):
        return values
    return nested({key: _nested(value) for key, value in values.items()})


def normalised(given: Mapping[Any, Any]) -> Raw:
    """One spelling of an experiment's keys: nested, with the model's name under `model.name`."""
    result: Raw = {}
    for key, value in given.items():
        if key in ("model", "objective") and value is not None and not isinstance(value, Mapping):
            value = {"name": value}
        elif key == "curriculum" and isinstance(value, str):
            value = _SHORTHANDS.get(value, {"scores": value})
        is_grid = key == "grid" and isinstance(value, Mapping)
        result = merged(result, {"grid": dotted(value)} if is_grid else _nested({key: value}))
    if isinstance(images := result.get("images"), dict) and "augment" in images:
        images["augment"] = by_name(images["augment"])
    return result


def laid_over(inherited: Raw, own: Raw) -> Raw:
    if isinstance(objective := own.get("objective"), Mapping) and (name := objective.get("name")):
        inherited = inherited | {"objective": keys_kept(inherited.get("objective") or {}, name)}
    return merged(inherited, own)


def as_dicts(settings: BaseModel) -> Raw:
    """As nested dicts, `Hardware` included, for an experiment's keys to be laid over."""
    return {name: as_dicts(value) if isinstance(value, BaseModel) else value for name, value in settings}


def over(defaults: Mapping[str, Any], given: Any, kind: type[BaseModel]) -> Any:
    """`given` laid over `defaults`, to be validated as `kind`. `null` keeps the default, unless the key allows null."""
    if not isinstance(given, Mapping):
        return given
    result = dict(defaults)
    for key, value in given.items():
        annotation = kind.model_fields[key].annotation if key in kind.model_fields else None
        if isinstance(annotation, type) and issubclass(annotation, BaseModel) and value is not None:
            result[key] = over(result.get(key, {}), value, annotation)
        elif value is not None or annotation is None or NoneType in get_args(annotation):
            result = merged(result, {key: value})
    return result


def as_word(value: Any) -> str:
    """A setting's value as tables and the names of a grid's cells show it."""
    if isinstance(value, list | tuple):
        return "+".join(map(as_word, value)) or "none"
    if isinstance(value, Mapping):
        return ",".join(f"{key}={as_word(item)}" for key, item in value.items())
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
