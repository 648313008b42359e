"""What each job asks of a scheduler, which jobs stay beside Snakemake, and which failures cost a retry."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.config.reading import Config
from cxr_curriculum.evaluation.metrics import registered
from cxr_curriculum.labelling.settings import LABELLERS
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.runtime.demands import Demands
from cxr_curriculum.runtime.store.entries import Entry


@dataclass(frozen=True)
class Appetite:
    """A first attempt's memory in MB and time in minutes: a base, and so much for each MB of input."""

    memory: int = 4000
    memory_per_mb: float = 0
    minutes: int = 120
    minutes_per_mb: float = 0


_ONE_PASS = Appetite(6000, 0, 30, 1 / 200)
_LABELLING = Appetite(6000, 0, 30, 1)
_APPETITES = {  # by script
    "crop_pixels": Appetite(4000, 0, 20, 1 / 200),
    "tune_encoder": Appetite(8000, 1, 120, 1 / 4),
    "embed": _ONE_PASS,
    "fit_head": Appetite(3000, 3),
    "prepare": Appetite(4000, 1, 60, 1 / 10),
    "score_difficulty": _ONE_PASS,
    "train": Appetite(8000, 1, 120, 1 / 2),
    "generate": Appetite(6000, 0, 180, 1 / 200),
    "apply_export": Appetite(6000, 0, 180),
    "label_studies": _LABELLING,
    "label_reports": _LABELLING,
}
_ON_A_GPU = ("tune_encoder", "embed", "train", "generate", "apply_export")
# The rules of release 0.1 that are gone, and how to know one of their jobs: today's rule, and words in its spec.
_EARLIER_RULES = {
    "train_lstm": ("train", ".lstm."),
    "train_best": ("train", ".consensus."),
    "train_git": ("train", ""),
    "generate_lstm": ("generate", ".lstm."),
    "generate_best": ("generate", ".consensus."),
    "generate_git": ("generate", ""),
    "score_d4_git": ("score_difficulty", ".git."),
    "score_d4": ("score_difficulty", "training_losses"),
    "fit_findings": ("prepare", "write_findings"),
    "fit_styles": ("prepare", "write_styles"),
    "control_constant": ("control", '"constant"'),
    "control_nearest": ("control", '"nearest"'),
    "prepare_git_examples": ("prepare_examples", ".git."),
    "prepare_cmcl_examples": ("prepare_examples", ""),
}


def first_cell(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    """Of a grid that picks, whose cells all run the same script."""
    return spec["cells"][0] if "cells" in spec else spec


@cache
def _prepared_on_a_gpu(config: Config) -> set[str]:
    layouts = {dataset.layout for dataset in config.datasets.values()}
    files = (
        each.method.prepared(each.settings, layout) for each in experiments_of(config).values() for layout in layouts
    )
    return {file.function for named in files for file in named.values() if file.device == "gpu"}


def _declared(config: Config, spec: Mapping[str, Any]) -> list[Demands]:
    """By the metrics that a job scores or selects on, and by the score, labeller or preparation that it runs."""
    values, loads = spec["values"], spec["loads"]
    scorers = [*values.get("group", {}).get("metrics", ()), values.get("training", values).get("selection")]
    metrics = registered(config.extensions.metrics)
    declared = [metrics[scorer["name"]].demands for scorer in scorers if isinstance(scorer, Mapping)]
    declared += [Demands(device=each.device) for each in LABELLERS.values() if each.module in loads]
    if spec["script"] == "score_difficulty":
        declared += [score for score in experiments_of(config).scores.values() if score.path in loads]
    if "judge" in values or (spec["script"] == "prepare" and _prepared_on_a_gpu(config).intersection(loads)):
        declared.append(Demands(device="gpu"))
    return declared


def needs_gpu(config: Config, spec: Mapping[str, Any]) -> bool:
    return spec["script"] in _ON_A_GPU or any(each.device == "gpu" for each in _declared(config, spec))


def is_brief(config: Config, spec: Mapping[str, Any], inputs: Iterable[str]) -> bool:
    """Whether this job takes seconds, in a rule whose other jobs may take hours. `inputs` are their names."""
    brief = {
        "score_difficulty": set(inputs).isdisjoint(("regions", "grids", "pixels")),
        "prepare": set(inputs) <= {"train", "studies", "labels"},  # a vocabulary, or tags
        "control": spec["values"].get("kind") == "random",
    }
    return brief.get(spec["script"], False) and not any(
        each.device == "gpu" or each.memory_mb or each.minutes for each in _declared(config, spec)
    )


def request(
    config: Config, spec: Mapping[str, Any], input_mb: float, attempt: int, given: Mapping[str, Any], gpus: bool = True
) -> dict[str, Any]:
    """Snakemake's resources for a job. `given` are those that a profile sets for it."""
    limits, appetite = config.cluster, _APPETITES.get(spec["script"], Appetite())
    processes = config.processes_per_run if spec["script"] == "train" else 1
    declared = _declared(config, spec)
    memory = appetite.memory * processes + sum(each.memory_mb for each in declared)
    minutes = appetite.minutes + sum(each.minutes for each in declared)
    asked: dict[str, Any] = {
        "mem_mb": int(memory + appetite.memory_per_mb * input_mb) * attempt,
        "runtime": int(minutes + appetite.minutes_per_mb * input_mb) * attempt,
    }
    if gpus and limits.gpus and needs_gpu(config, spec):
        asked |= {"gpu": 1, **limits.gpu_resources}
    asked |= given
    if "gpu" in str(asked.get("gres", "")) and "gpu" not in given:  # SLURM's other way to ask
        asked.pop("gpu", None)
    if processes > 1:
        asked = {"nodes": 1, "cpus_per_task": processes} | asked
        asked |= {"gpu": max(asked["gpu"], processes)} if asked.get("gpu") else {}
    for name, limit in (("mem_mb", limits.max_memory_mb), ("runtime", limits.max_minutes)):
        if isinstance(asked[name], int):  # a formula has no value while its inputs are missing
            asked[name] = min(asked[name], limit)
    return asked


def _spec_of(rule: Any, wildcards: Any) -> Mapping[str, Any] | None:
    """None for a rule that the user added."""
    spec = rule.params.get("spec")
    return first_cell(json.loads(spec(wildcards))) if callable(spec) and rule.params.get("files") else None


def _earlier_name(rule: str, spec: Mapping[str, Any]) -> str:
    words = json.dumps([spec["loads"], spec["values"].get("kind")])
    return next((name for name, (now, mark) in _EARLIER_RULES.items() if now == rule and mark in words), rule)


def _last_checkpoint(output: str) -> float:
    saved = (
        file
        for entry in Entry.all()
        for file in entry.workspace.glob("[!.]*.pt")
        if any(use.output == output for use in entry.uses())
    )
    return max((file.stat().st_mtime for file in saved), default=0)


def schedule(workflow: Any, config: Config) -> None:
    """Snakemake sets resources, `localrule` and retries for a whole rule. Here they follow each job's own spec."""
    from snakemake.iocontainers import Wildcards
    from snakemake.jobs import Job
    from snakemake.resources import Resources
    from snakemake.rules import Rule

    settings = workflow.resource_settings
    profile = settings._parsed_overwrite_resources
    # In a profile of release 0.1, a rule without `gpu` is the user's way to say that there is none.
    is_earlier = not profile.keys().isdisjoint(_EARLIER_RULES)
    expand, local, retries = _unwrapped(Rule, Job)
    checkpoints: dict[Any, set[float]] = defaultdict(set)
    started = time.time()

    def expand_resources(rule: Any, wildcards: Any, input: Any, attempt: int, **options: Any) -> Any:
        # A dry run has no executor, so there it is the profile that tells of a scheduler.
        scheduled = workflow.non_local_exec or is_earlier or "runtime" in settings._parsed_default_resources
        named = Wildcards(fromdict=wildcards)
        if not scheduled or rule.name in workflow._localrules or not (spec := _spec_of(rule, named)):
            return expand(rule, wildcards, input, attempt, **options)
        own, set_here = rule.resources, Resources()
        for name in (_earlier_name(rule.name, spec), rule.name):
            set_here.update(profile.get(name, {}))
            if name in settings._parsed_overwrite_threads:
                set_here["_cores"] = settings._parsed_overwrite_threads[name]
        try:
            rule.resources = Resources(dict(own.items()) | dict(set_here.items()))
            found = dict(expand(rule, wildcards, input, attempt, **options).items())
            given = {name: found[name] for name in set_here if name in found}
            size = sum(Path(file).stat().st_size for file in input if Path(file).exists()) / 2**20
            asked = request(config, spec, size, attempt, given, gpus=not is_earlier)
            # A plain number is the user's own choice for this rule, and stands even above a limit.
            chosen = {name: found[name] for name in ("mem_mb", "runtime") if _is_plain(set_here, name)}
            rule.resources.update(asked | chosen)
            return expand(rule, wildcards, input, attempt, **options)
        finally:
            rule.resources = own

    @cache
    def is_local(job: Any) -> bool:
        if local(job):
            return True
        spec = _spec_of(job.rule, job.wildcards) if workflow.is_main_process else None
        return spec is not None and is_brief(config, spec, job.input.keys())

    def restart_times(job: Any) -> int:
        """Asked when a job has failed. An attempt that saved a new checkpoint was not in vain, and costs no retry."""
        if (allowed := retries(job)) and job.output and (saved := _last_checkpoint(str(job.output[0]))) > started:
            checkpoints[job].add(saved)
        return allowed + len(checkpoints[job])

    Rule.expand_resources, Job.is_local, Job.restart_times = (
        expand_resources,
        property(is_local),
        property(restart_times),
    )


def _is_plain(resources: Any, name: str) -> bool:
    return name in resources.keys() and not resources[name].is_evaluable()  # noqa: SIM118 - it has no `in`


@cache
def _unwrapped(rule: Any, job: Any) -> tuple[Any, Any, Any]:
    """Snakemake's own, should one process load the workflow twice."""
    return rule.expand_resources, job.is_local.fget, job.restart_times.fget
