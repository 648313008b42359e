"""Users' YAML and JSON, refused when it is ambiguous or would take unbounded time or memory."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import yaml

from cxr_curriculum.errors import UserError

MAX_DEPTH = 50
MAX_YAML_VALUES = 100_000  # with every alias written out


def _too_deep(source: object) -> UserError:
    return UserError(f"{source} is nested more than {MAX_DEPTH} levels deep. Check that it is the right file.")


def parse_json(text: str | bytes, source: object, unique_keys: bool = False) -> Any:
    """`source` names the text in messages. Without `unique_keys`, the last value of a repeated key is kept."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            key = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(f"{source} gives the key {key[:80]!r} twice in one object. Keep one.")
        return content

    try:
        content = json.loads(text, object_pairs_hook=unique if unique_keys else None)
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError as error:
        raise UserError(f"{source} is not valid JSON: {error}. Correct it, or copy it again.") from None
    level = [content]
    for _ in range(MAX_DEPTH + 1):
        containers = [each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list)]
        if not containers:
            return content
        level = [item for container in containers for item in container]
    raise _too_deep(source)


@dataclass
class _Collection:
    """A list or mapping that is being read, measured as if its aliases were written out."""

    anchor: str | None = None
    key_lines: dict[str, int] | None = None  # a mapping has these
    children: int = 0
    size: int = 1
    depth: int = 1


def _check_yaml(text: str | bytes, source: object) -> None:
    """Reads the parser's events, so nothing is built before it is known to be small."""
    stack = [_Collection()]
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.SafeLoader):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Collection(event.anchor, {} if isinstance(event, yaml.MappingStartEvent) else None))
            if len(stack) > MAX_DEPTH + 1:
                raise _too_deep(source)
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
            raise _too_deep(source)
        if parent.size > MAX_YAML_VALUES:
            raise UserError(
                f"{source}, line {line}: more than {MAX_YAML_VALUES:,} values, with its aliases written out. "
                "Use fewer aliases."
            )


def parse_yaml(text: str | bytes, source: object) -> Any:
    """`source` names the text in messages."""
    try:
        _check_yaml(text, source)
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{source}, line {mark.line + 1}," if mark else source
        raise UserError(f"{place} is not valid YAML: {problem}. Check its indentation and quotes.") from None
