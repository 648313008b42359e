"""How a rule finds its job in the plan, by the name of its output."""

import json
import re
from dataclasses import dataclass
from typing import Any

from cxr_curriculum.config.reading import Config, nearest
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.plan import plan_of
from cxr_curriculum.plan.recipes import VARIANT, Recipe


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
    return "|".join(re.sub(r"\\\{\w+\\\}", lambda part: parts[part[0]], re.escape(path)) for path in sorted(paths))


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
