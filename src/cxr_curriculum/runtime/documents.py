"""Users' JSON, refused when it is ambiguous or would take unbounded time or memory."""

import json
from collections import Counter
from typing import Any

from cxr_curriculum.errors import UserError

MAX_DEPTH = 50


def too_deep(source: object) -> UserError:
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
        raise too_deep(source) from None
    except ValueError as error:
        raise UserError(f"{source} is not valid JSON: {error}. Correct it, or copy it again.") from None
    level = [content]
    for _ in range(MAX_DEPTH + 1):
        containers = [each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list)]
        if not containers:
            return content
        level = [item for container in containers for item in container]
    raise too_deep(source)
