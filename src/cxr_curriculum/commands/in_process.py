"""Prepares a rule's job to run in the command's own process, without Snakemake."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.jobs import Files

_load_script = cache(jobs.load_script)


def load_job(
    spec: dict[str, Any], inputs: Files, outputs: Files, machine: Mapping[str, Any], threads: int = 1
) -> tuple[Callable[[Any], None], Any]:
    """The script's `main`, and the task to call it with. The files may lie elsewhere than the rule has them."""
    if inputs.get("manifest"):  # the demo's images and reports lie beside it
        spec = spec | {"values": spec["values"] | {"root": str(Path(inputs["manifest"]).parent)}}
    job = jobs.job_of(spec, inputs, outputs, threads)
    main = _load_script(SCRIPTS / f"{job.spec['script']}.py")
    return main, jobs.task_of(main, job, machine)


def map_files(files: Files, change: Callable[[str], object]) -> Files:
    return {
        name: [str(change(path)) for path in each] if isinstance(each, list) else str(change(each))
        for name, each in files.items()
    }


@contextmanager
def without_warnings() -> Iterator[None]:
    """A job's warnings, such as that the data are few, are for the real run to give."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
