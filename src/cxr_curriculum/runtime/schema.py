"""The base of all settings, whose defaults are the `paper` preset, and the kinds of value that they share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, StringConstraints, model_serializer

_Value = TypeVar("_Value")
# A matter of the machine, not of the result. It is left out of a rule's param, so changing it reruns nothing.
Hardware = Annotated[_Value, Field(exclude=True)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
ImportPath = Annotated[str, StringConstraints(pattern=r"^[\w.]+:\w+$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class QuietDefaults(BaseModel):
    """The keys in `quiet` are written only when set, so that runs stored before them keep fingerprints and files."""

    quiet: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _only_when_set(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        unset = [key for key in self.quiet if getattr(self, key) == fields[key].get_default(call_default_factory=True)]
        return {key: value for key, value in serialise(self).items() if key not in unset}


def merged(base: Mapping[str, Any], override: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in override.items():
        both_nested = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_nested else value
    return result


def values_of(settings: BaseModel) -> dict[str, Any]:
    """Nested dictionaries of all its values, `Hardware` included."""
    return {name: values_of(value) if isinstance(value, BaseModel) else value for name, value in settings}


def listed(value: object) -> object:
    """`seeds=0` and `seeds=0,1` on the command line mean lists."""
    return [item.strip() for item in str(value).split(",")] if isinstance(value, int | str) else value
