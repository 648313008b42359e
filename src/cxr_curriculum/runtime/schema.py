"""The base of all settings, whose defaults are the `paper` preset, and the kinds of value that they share."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    create_model,
)

_Value = TypeVar("_Value")
# A matter of the machine, not of the result. It reaches its job apart from the rest, so changing it reruns nothing.
Hardware = Annotated[_Value, Field(exclude=True)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
ImportPath = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def merged(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in override.items():
        both_nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_nested else value
    return result


def hardware_of(values: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    """The `Hardware` settings among these values at any depth, which are those that their JSON lacks."""
    fields = type(values).model_fields if isinstance(values, BaseModel) else {}
    found = {}
    for name, value in dict(values).items():
        if name in fields and fields[name].exclude:
            found[name] = value
        elif isinstance(value, BaseModel | Mapping) and (inner := hardware_of(value)):
            found[name] = inner
    return found


@cache
def _narrowed(kind: type[BaseModel], names: tuple[str, ...]) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (kind.model_fields[name].annotation, kind.model_fields[name]) for name in names}
    return create_model(kind.__name__, __config__=kind.model_config, **fields)


def part_of(settings: BaseModel, *names: str) -> BaseModel:
    """These fields alone. Unlike a dict of them, it still knows their defaults and which are `Hardware`."""
    return _narrowed(type(settings), names).model_construct(**{name: getattr(settings, name) for name in names})


def listed(value: object) -> object:
    """`seeds=0` and `seeds=0,1` on the command line mean lists."""
    return [item.strip() for item in str(value).split(",")] if isinstance(value, int | str) else value
