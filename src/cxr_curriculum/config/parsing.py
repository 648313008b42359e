"""Settings as text: YAML and KEY=VALUE. What is ambiguous, or would take unbounded time or memory, is refused."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.documents import MAX_DEPTH, too_deep
from cxr_curriculum.runtime.schema import merged

MAX_YAML_VALUES = 100_000  # with every alias written out


@dataclass
class _Collection:
    """A list or mapping that is being read, measured as if its aliases were written out."""

    anchor: str | None = None
    key_lines: dict[str, int] | None = None  # a mapping has these
    children: int = 0
    size: int = 1
    depth: int = 1


def _check_yaml(text: str | bytes, source: object, loader: Any) -> None:
    """Reads the parser's events, so nothing is built before it is known to be small."""
    stack = [_Collection()]
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, loader):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Collection(event.anchor, {} if isinstance(event, yaml.MappingStartEvent) else None))
            if len(stack) > MAX_DEPTH + 1:
                raise too_deep(source)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            size, depth = anchors[closed.anchor] = closed.size, closed.depth
        elif isinstance(event, yaml.AliasEvent):
            if any(each.anchor == event.anchor for each in stack):
                raise UserError(f"{source}, line {line}: *{event.anchor} lies inside itself. Remove that alias.")
            size, depth = anchors.get(event.anchor, (1, 0))
        elif isinstance(event, yaml.ScalarEvent):
            size, depth = 1, 0
            parent = stack[-1]
            if parent.key_lines is not None and parent.children % 2 == 0 and event.value != "<<":
                if event.value in parent.key_lines:
                    raise UserError(
                        f"{source}, line {line}: `{event.value}` is given twice, first on line "
                        f"{parent.key_lines[event.value]}. Keep one, with all its settings under it."
                    )
                parent.key_lines[event.value] = line
        else:
            continue
        parent = stack[-1]
        parent.children, parent.size, parent.depth = (
            parent.children + 1,
            parent.size + size,
            max(parent.depth, depth + 1),
        )
        if depth > MAX_DEPTH:
            raise too_deep(source)
        if parent.size > MAX_YAML_VALUES:
            raise UserError(
                f"{source}, line {line}: more than {MAX_YAML_VALUES:,} values, with its aliases written out. "
                "Use fewer aliases."
            )


def parse_yaml(text: str | bytes, source: object, loader: Any = yaml.SafeLoader) -> Any:
    """`source` names the text in messages."""
    try:
        _check_yaml(text, source, loader)
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{source}, line {mark.line + 1}," if mark else source
        raise UserError(f"{place} is not valid YAML: {problem}. Check its indentation and quotes.") from None


def read_settings(path: Path) -> dict[str, Any]:
    settings = parse_yaml(path.read_bytes(), path) or {}
    if not isinstance(settings, dict):
        raise UserError(f"{path} is not a list of `key: value` lines.")
    return settings


@cache
def read_shipped(path: Path) -> dict[str, Any]:
    """One of our own files, by libyaml. That is ten times as quick, but its messages are not for users."""
    return parse_yaml(path.read_bytes(), path, yaml.CSafeLoader)


def parse_pairs(pairs: Iterable[str], plain_text: bool = False) -> dict[str, Any]:
    """The VALUE of each KEY=VALUE is YAML, and so means what it would in a file.

    With `plain_text`, only a list, a mapping and `null` are, so that a column called `No` or `007` needs no quotes.
    """
    result: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise UserError(f"`{pair}` is not of the form KEY=VALUE.")
        is_yaml = not plain_text or text == "null" or text.startswith(("[", "{"))
        result = merged(result, {key: parse_yaml(text, f"The setting `{key}`") if is_yaml else text})
    return result


def nested(values: Mapping[Any, Any]) -> dict[str, Any]:
    """A copy in which `a.b: 1` is `a: {b: 1}`. Only the outermost keys are split."""
    result: dict[str, Any] = {}
    for dotted_key, value in values.items():
        key, dot, inner = str(dotted_key).partition(".")
        result = merged(result, {key: nested({inner: value}) if dot else value})
    return result
