"""A job's spec: its script, its settings, and digests of its code and of the user's files."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter

from cxr_curriculum.errors import stop_on_mistake
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.plan.digests import code_digest, own_digest

_as_json = TypeAdapter(Any).dump_python


def modules_of(loads: Iterable[str]) -> tuple[str, ...]:
    return tuple(path.partition(":")[0] for path in loads)


def script_digest(script: str, loads: Iterable[str]) -> str:
    return code_digest(SCRIPTS / f"{script}.py", modules_of(loads))


def _left_out(values: Any, chosen: Any, prefix: str = "") -> Iterator[str]:
    for key, value in values.items() if isinstance(values, dict) and isinstance(chosen, dict) else ():
        yield from _left_out(value, chosen[key], f"{prefix}{key}.") if key in chosen else [prefix + key]


@stop_on_mistake()
def spec(
    script: str,
    settings: BaseModel | None = None,  # each of its fields is one of the `values`
    /,
    *,
    loads: Sequence[str] = (),
    content: Mapping[str, list[str]] | None = None,
    rechecked: bool = False,
    **values: object,
) -> str:
    """JSON that changes exactly when the rule must rerun: a digest of its code, and the `values` that it is given.

    `loads` names the modules, or `module:attribute` paths, that the script imports by name at run time. `content`
    holds digests of the user's own files. As inputs they would be missed when replaced by an older file, and a brace
    in their path would be taken for a wildcard. A job that is `rechecked` is quick, and is tried before every run to
    see whether it still gives the same bytes.

    `defaults` lists the keys that a settings object holds at their default. A result that was stored before such a
    key existed still matches, so a new setting's default must leave results as they were.
    """
    whole, chosen = (
        _as_json(settings or {}, mode="json", exclude_defaults=each)
        | _as_json(values, mode="json", exclude_defaults=each)
        for each in (False, True)
    )
    described = {"script": script, "loads": list(loads), "content": content or {}, "values": whole}
    described["defaults"] = list(_left_out(whole, chosen))
    described |= {"code": script_digest(script, loads), "own_code": own_digest(modules_of(loads))}
    return json.dumps(described | {"rechecked": rechecked}, sort_keys=True)
