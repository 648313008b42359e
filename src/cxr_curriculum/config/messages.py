"""A mistake in the settings, explained by its key and with the nearest valid name."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cxr_curriculum.data.settings import LAYOUTS
from cxr_curriculum.errors import UserError


def nearest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    known = list(known)
    if similar := difflib.get_close_matches(str(name), known, n=1):
        return f"Did you mean `{similar[0]}`?"
    return f"Choose from {', '.join(known[:12])}{' and others' if len(known) > 12 else ''}."


def _known_keys(model: type[BaseModel]) -> set[str]:
    keys = set(model.model_fields)
    pending: list[Any] = [field.annotation for field in model.model_fields.values()]
    while pending:
        annotation = pending.pop()
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            keys |= _known_keys(annotation)
        pending.extend(get_args(annotation))
    return keys


def _explain(error: ErrorDetails, model: type[BaseModel], within: Sequence[str], owner: str, others: set[str]) -> str:
    location = [*within, *map(str, error["loc"])]
    if location[0] == "datasets":
        del location[2:3]  # pydantic inserts the layout's name
    key = ".".join(location)
    if error["type"] == "union_tag_not_found":
        return f"`{key}` needs a `layout`: one of {', '.join(LAYOUTS)}."
    if error["type"] == "extra_forbidden" and "." in location[-1]:
        return f"`{key}` must be written nested, as in 'cmcl={{training: {{epochs: 5}}}}' for cmcl.training.epochs."
    if error["type"] != "extra_forbidden":
        got = "" if isinstance(error["input"], dict) and within else f" (got {error['input']!r})"
        return f"`{key}`: {error['msg'].removeprefix('Value error, ')}{got}."
    similar = difflib.get_close_matches(location[-1], (_known_keys(model) | others) - {location[-1]}, n=1)
    otherwise = f"It has {', '.join(model.model_fields)}." if within else "See config.yaml."
    return f"`{key}` is not a setting{owner}. " + (f"Did you mean `{similar[0]}`?" if similar else otherwise)


def validated(
    model: type[BaseModel], values: Any, within: Sequence[str] = (), owner: str = "", others: Iterable[str] = ()
) -> Any:
    """`within` are the keys that lead to these values, and `others` further keys that may stand beside them."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = (_explain(each, model, within, owner, set(others)) for each in error.errors())
        raise UserError("In config.yaml or --config: " + " ".join(faults)) from None
