"""The base of all settings. Rules get their values as a param, so this package is left out of code digests:
it holds types, defaults and validation, and nothing that computes a result. The defaults are the `paper` preset."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
