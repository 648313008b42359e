"""Snakemake's graph of jobs as plain data, for the rest of the engine and for the commands."""

import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from cxr_curriculum.runtime.store.files import digest_of


class PlannedJob(TypedDict):
    rule: str
    wildcards: dict[str, str]
    inputs: list[str]
    outputs: list[str]
    files: list[dict[str, Any]]  # the inputs by name, and the outputs by name
    log: str
    spec: dict[str, Any]
    machine: dict[str, Any]
    threads: NotRequired[int]  # in a survey alone, since asking for them makes Snakemake work out all resources
    lineage: str  # a digest of its settings and of those of all jobs before it, but of neither code nor data
    due: bool
    forced: bool  # by the user, as with --forcerun


def first_output(job: PlannedJob) -> Path:
    """A job is known by this file."""
    return Path(job["outputs"][0])


def _settings(spec: dict[str, Any]) -> object:
    return list(map(_settings, spec["cells"])) if "cells" in spec else [spec["script"], spec["values"]]


def planned_jobs(dag: Any) -> dict[Any, PlannedJob]:
    """By Snakemake's own job, each after those that it rests on. Targets and a user's own rules are left out."""
    planned: dict[Any, PlannedJob] = {}
    for job in (job for level in dag.toposorted() for job in level if job.output and job.params.get("files")):
        spec, twin = json.loads(job.params.spec), job.input.get("after")
        before = (other for other in dag.job_dependencies(job) if other in planned and twin not in other.output)
        repeats = twin or job.input.get("choice")  # another job, which is forced itself
        planned[job] = PlannedJob(
            rule=job.rule.name,
            wildcards=dict(job.wildcards_dict),
            inputs=list(map(str, job.input)),
            outputs=list(map(str, job.output)),
            files=json.loads(job.params.files),
            log=str(job.log[0]),
            spec=spec,
            machine=json.loads(job.params.get("machine", "{}")),
            lineage=digest_of(_settings(spec), sorted({planned[other]["lineage"] for other in before})),
            due=dag.needrun(job),
            forced=(job.rule in dag.forcerules and not repeats) or not dag.forcefiles.isdisjoint(job.output),
        )
    return planned
