"""The parts that rules are made of: their command, their wildcard constraints, and their job in the plan."""

import json
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.installation import PACKAGE
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.recipes import VARIANT, Recipe
from cxr_curriculum.plan.selections import BY_STUDY
from cxr_curriculum.plan.systems import plan_of

# PYTHON and SCRIPTS are filled in when a job starts, so that moving or reinstalling the project reruns nothing.
# The JSON goes through pipes, since an argument holds 128 kB at most, and a large grid's spec is longer.
RUN = (
    "{PYTHON:q} -m cxr_curriculum.runtime.jobs {SCRIPTS:q} --spec <(printf %s {params.spec:q}) "
    "--files <(printf %s {params.files:q}) --log {log:q} --threads {threads}"
)
# For a rule with the param `machine`. A param whose function takes `input` is one that Snakemake does not compare.
RUN_WITH_MACHINE = RUN + " --machine <(printf %s {params.machine:q})"
_SAME_HASHES = "PYTHONHASHSEED=0"  # so that a user's code goes through a set of words in the same order every time


def named_files(wildcards: object, input: Any, output: Any) -> str:
    """The param `files` of every rule."""
    return json.dumps([dict(input.items()), dict(output.items())])


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint that matches these names, and nothing when there are none."""
    return "|".join(map(re.escape, names)) or "(?!)"


def uses_conda(workflow: Any) -> bool:
    return DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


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


def quick_files(config: Config, script: str, template: str) -> str:
    """A wildcard constraint: what stands in place of `{}` in the outputs of this script's jobs that take seconds."""
    plan = plan_of(config, config.dataset)
    before, after = f"{plan.work}/{template}".split("{}")
    quick = (path for path, recipe in plan.recipes.items() if recipe.script == script and recipe.quick)
    return one_of(path.removeprefix(before).removesuffix(after) for path in quick).replace(r"\{seed\}", r"\d+")


def prepared_files(config: Config) -> str:
    """A wildcard constraint for the files that methods prepare, below the preset's folder."""
    layouts = {settings.layout for settings in config.datasets.values()}
    paths = {
        prepared.path
        for experiment in experiments_of(config).values()
        for layout in layouts
        for prepared in experiment.method.prepared(experiment.settings, layout).values()
    }
    parts = {r"\{examples\}": r"examples/[\w-]+", r"\{variant\}": VARIANT, r"\{seed\}": r"\d+"}
    files = "|".join(re.sub(r"\\\{\w+\\\}", lambda part: parts[part[0]], re.escape(path)) for path in sorted(paths))
    selection = r"selections/[\w.+-]+/(?:seed\d+/)?"
    return rf"(?:{selection})?(?:{files})|{selection}(?:{'|'.join(BY_STUDY)})\.parquet"


@dataclass(frozen=True)
class Planned:
    """A rule's input function and params, from the recipe of its output."""

    config: Config
    output: str

    @stop_on_mistake()
    def _find(self, wildcards: Any) -> tuple[Recipe, int]:
        plan, path = plan_of(self.config, wildcards.dataset), self.output.format(**wildcards)
        recipe, seed = plan.recipes.find(path)
        if recipe is None:
            if (name := wildcards.get("system")) in plan.experiments.grids and name not in plan.trained:
                cells = ", ".join(cell.name for cell in plan.experiments.grids[name].cells)
                raise UserError(
                    f"`{name}` is a grid without `pick`, so it has no run of its own. Its cells are {cells}."
                )
            raise UserError(f"No experiment makes {path}. {nearest(path, plan.recipes).replace('{seed}', '0')}")
        return recipe, seed

    def inputs(self, wildcards: Any) -> dict[str, str | list[str]]:
        recipe, seed = self._find(wildcards)
        return recipe.files(seed)

    def spec(self, wildcards: Any) -> str:
        recipe, seed = self._find(wildcards)
        return recipe.spec(seed)

    def machine(self, wildcards: Any, input: object) -> str:
        return json.dumps(self._find(wildcards)[0].machine)
