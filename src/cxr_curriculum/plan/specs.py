"""A job's spec: its script, its settings, and digests of its code and of the user's files."""

import json
from collections.abc import Iterable, Mapping, Sequence

from pydantic_core import to_jsonable_python

from cxr_curriculum.errors import stop_on_mistake
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.plan.digests import code_digest, own_digest


def modules_of(loads: Iterable[str]) -> tuple[str, ...]:
    return tuple(path.partition(":")[0] for path in loads)


def script_digest(script: str, loads: Iterable[str]) -> str:
    return code_digest(SCRIPTS / f"{script}.py", modules_of(loads))


@stop_on_mistake()
def spec(
    script: str,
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
    """
    described = {"script": script, "loads": list(loads), "content": content or {}, "values": to_jsonable_python(values)}
    described |= {"code": script_digest(script, loads), "own_code": own_digest(modules_of(loads))}
    return json.dumps(described | {"rechecked": rechecked}, sort_keys=True)
