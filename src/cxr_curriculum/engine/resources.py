"""What each job asks of a scheduler."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.iocontainers import Wildcards

from cxr_curriculum.config.model import Config
from cxr_curriculum.evaluation.metrics import registered
from cxr_curriculum.labelling.settings import LABELLERS
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.runtime.demands import Demands
from cxr_curriculum.runtime.weights import EXPORTED_BASE, checkpoint_memory_mb


@dataclass(frozen=True)
class ResourceNeeds:
    """A first attempt's memory in MB and time in minutes: a base, and so much for each MB of input."""

    memory: int = 4000
    memory_per_mb: float = 0
    minutes: int = 120
    minutes_per_mb: float = 0


_ONE_PASS = ResourceNeeds(6000, 0, 30, 1 / 200)
_LABELLING = ResourceNeeds(6000, 0, 30, 1)
_NEEDS = {  # by script
    "crop_pixels": ResourceNeeds(4000, 0, 20, 1 / 200),
    "tune_encoder": ResourceNeeds(8000, 1, 120, 1 / 4),
    "embed": _ONE_PASS,
    "fit_head": ResourceNeeds(3000, 3),
    "prepare": ResourceNeeds(4000, 1, 60, 1 / 10),
    "score_difficulty": _ONE_PASS,
    "weigh_pairs": _ONE_PASS,
    "train": ResourceNeeds(8000, 1, 120, 1 / 2),
    "generate": ResourceNeeds(6000, 0, 180, 1 / 200),
    "apply_export": ResourceNeeds(6000, 0, 180),
    "label_studies": _LABELLING,
    "label_reports": _LABELLING,
}
_ON_A_GPU = ("tune_encoder", "embed", "train", "generate", "apply_export")


def first_cell(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    """The spec of a job or, for a grid with `pick`, that of its first cell. All cells run the same script."""
    return spec["cells"][0] if "cells" in spec else spec


@cache
def _prepared_on_a_gpu(config: Config) -> set[str]:
    layouts = {dataset.layout for dataset in config.datasets.values()}
    files = (
        each.method.prepared(each.settings, layout) for each in experiments_of(config).values() for layout in layouts
    )
    return {file.function for named in files for file in named.values() if file.device == "gpu"}


def _model_memory_mb(config: Config, spec: Mapping[str, Any]) -> int:
    """For the weights that a job loads. A spec may name only the method, so its largest checkpoint counts."""
    if export := spec["values"].get("export"):
        return checkpoint_memory_mb(str(Path(export).parent / EXPORTED_BASE))
    sizes = [0]
    for each in experiments_of(config).values():
        loaders = {each.method.model}
        if spec["script"] == "prepare":
            prepared = (each.method.prepared(each.settings, dataset.layout) for dataset in config.datasets.values())
            loaders = {file.function for named in prepared for file in named.values() if file.pretrained}
        if loaders.intersection(spec["loads"]):
            sizes.append(each.method.memory_mb(each.settings))
    return max(sizes)


def _declared(config: Config, spec: Mapping[str, Any]) -> list[Demands]:
    """What is declared by the metrics that a job scores or selects on, and by the other code that it loads."""
    values, loads = spec["values"], spec["loads"]
    scorers = [*values.get("group", {}).get("metrics", ()), values.get("training", values).get("selection")]
    objective = values.get("tuning", values).get("objective", {})
    scorers += [each["scorer"] for each in objective.get("settings", {}).get("rewards", ()) if each["checked"]]
    metrics = registered(config.extensions.metrics)
    declared = [metrics[scorer["name"]].demands for scorer in scorers if isinstance(scorer, Mapping)]
    declared += [Demands(device=each.device) for each in LABELLERS.values() if each.module in loads]
    if spec["script"] == "score_difficulty":
        declared += [score for score in experiments_of(config).scores.values() if score.path in loads]
    if (
        "judge" in values
        or "held_out" in values
        or "tuning" in values
        or (spec["script"] == "prepare" and _prepared_on_a_gpu(config).intersection(loads))
    ):
        declared.append(Demands(device="gpu"))
    return declared


def needs_gpu(config: Config, spec: Mapping[str, Any]) -> bool:
    return spec["script"] in _ON_A_GPU or any(each.device == "gpu" for each in _declared(config, spec))


def request(config: Config, spec: Mapping[str, Any], input_mb: float, attempt: int) -> dict[str, Any]:
    """Snakemake's resources for one attempt at a job."""
    limits, needs, declared = config.cluster, _NEEDS.get(spec["script"], ResourceNeeds()), _declared(config, spec)
    declared.append(Demands(memory_mb=_model_memory_mb(config, spec)))
    processes = config.processes_per_run if spec["script"] == "train" else 1
    memory = (needs.memory + sum(each.memory_mb for each in declared)) * processes + needs.memory_per_mb * input_mb
    minutes = needs.minutes + sum(each.minutes for each in declared) + needs.minutes_per_mb * input_mb
    asked: dict[str, Any] = {
        "mem_mb": min(int(memory) * attempt, limits.max_memory_mb),
        "runtime": min(int(minutes) * attempt, limits.max_minutes),
    }
    if limits.gpus and needs_gpu(config, spec):
        asked |= {"gpu": processes, **limits.gpu_resources}
    if "gpu" in str(asked.get("gres")):  # SLURM's other way to ask
        del asked["gpu"]
    return asked | ({"nodes": 1, "cpus_per_task": processes} if processes > 1 else {})


def resource_functions(workflow: Any, config: Config) -> dict[str, Callable[..., Any]]:
    """For the `resources` of every rule that goes to the queue. A profile's `set-resources` overrules them."""
    defaults = dict((workflow.resource_settings.default_resources or {}).items())
    overruled = workflow.resource_settings.overwrite_resources

    @cache
    def request_of(rule: str, wildcards: tuple[tuple[str, str], ...], size: float, attempt: int) -> dict[str, Any]:
        spec = json.loads(workflow.get_rule(rule).params.spec(Wildcards(fromdict=dict(wildcards))))
        return request(config, first_cell(spec), size, attempt)

    def function(name: str) -> Callable[..., Any]:
        def value(wildcards: Any, input: Any, attempt: int, threads: int, rulename: str) -> Any:
            size = sum(path.stat().st_size for path in map(Path, input) if path.exists()) / 2**20
            asked = request_of(rulename, tuple(wildcards.items()), size, attempt)
            if name == "gpu" and "gres" in dict(overruled.get(rulename, {}).items()):
                return None
            if name in asked or name not in defaults:
                return asked.get(name)
            given = {"input": input, "attempt": attempt, "threads": threads, "rulename": rulename}
            return defaults[name].evaluate(wildcards, **given, async_run=workflow.async_run).value

        return value

    names = ("mem_mb", "runtime", "gpu", "nodes", "cpus_per_task", *config.cluster.gpu_resources)
    return {name: function(name) for name in names}


def allow_resubmissions(workflow: Any, config: Config) -> None:
    """Raise the `retries` of the rules that resume from a checkpoint, which may need many of a queue's time limits.

    It is called when the run starts, since the profile's own `retries` are not known while the rules are read.
    """
    for rule in map(workflow.get_rule, ("train", "tune_encoder")):
        if rule.restart_times:
            rule.restart_times += config.cluster.resubmissions
