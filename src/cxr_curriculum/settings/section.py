"""The base of all settings. Rules get their values as a param, so this package is left out of code digests:
it holds types, defaults and validation, and nothing that computes a result. The defaults are the `paper` preset."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field

_Value = TypeVar("_Value")
# A matter of the machine, not of the result. It is left out of a rule's param, so changing it reruns nothing.
Hardware = Annotated[_Value, Field(exclude=True)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
