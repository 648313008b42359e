"""A rule's one param, and its command."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from cxr_curriculum.errors import stop_on_mistake
from cxr_curriculum.installation import PACKAGE, SCRIPTS
from cxr_curriculum.plan.digests import code_digest, own_digest

# PYTHON and SCRIPTS are filled in when a job starts, so that moving or reinstalling the project reruns nothing.
RUN = (
    "{PYTHON:q} -m cxr_curriculum.runtime.launch {SCRIPTS:q} --spec {params.spec:q} --files {params.files:q} "
    "--log {log:q} --threads {threads}"
)
# For a rule with the param `machine`. A param whose function takes `input` is one that Snakemake does not compare.
RUN_WITH_MACHINE = RUN + " --machine {params.machine:q}"
_SAME_HASHES = "PYTHONHASHSEED=0"  # so that a user's code goes through a set of words in the same order every time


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


def named_files(wildcards: object, input: Any, output: Any) -> str:
    """The param `files` of every rule."""
    return json.dumps([dict(input.items()), dict(output.items())])


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint that matches these names, and nothing when there are none."""
    return "|".join(map(re.escape, names)) or "(?!)"


def job_python(own_environment: bool) -> list[str]:
    """Snakemake's own interpreter or, under `--sdm conda`, the environment's.

    That environment holds the libraries but not this package, whose neighbours in site-packages must not leak into
    it. So the package alone is lent to it, through a link. With -P, no file of the working folder hides a library.
    """
    if not own_environment:
        return ["env", _SAME_HASHES, sys.executable, "-P"]
    link = Path(".snakemake", "package", PACKAGE.name).absolute()
    if link.resolve() != PACKAGE:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(PACKAGE)
    return ["env", _SAME_HASHES, f"PYTHONPATH={link.parent}", "python", "-P"]
