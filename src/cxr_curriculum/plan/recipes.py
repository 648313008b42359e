"""What one job reads and is told, and the table in which a rule finds that by the name of its output."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from cxr_curriculum.labelling.requirements import labeller_identity
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.methods.interface import Pretrained
from cxr_curriculum.plan.specs import spec
from cxr_curriculum.runtime.schema import hardware_of, merged
from cxr_curriculum.runtime.store.files import digest_of
from cxr_curriculum.runtime.weights import identity

Inputs = Mapping[str, str | Sequence[str]]
VARIANT = r"(?:-[0-9a-f]{8})?"
_as_json = TypeAdapter(Any).dump_python
_SEED = re.compile(r"(?<=/)seed(\d+)(?!.*/seed\d)")


@dataclass(frozen=True)
class Recipe:
    """One job, for any seed: its script, inputs and values. Its paths may hold `{seed}`."""

    script: str
    inputs: Inputs
    values: Mapping[str, Any] = field(default_factory=dict)
    loads: tuple[str, ...] = ()  # import paths that the script loads by name
    seeded: bool = False  # the script is told the `seed`
    reads: Pretrained | None = None  # a user's own file, or weights on the hub
    hardware: Mapping[str, Any] = field(default_factory=dict)  # further values, which cannot change the result
    rechecked: bool = False  # see `spec`
    quick: bool = False  # it takes seconds, and so runs beside Snakemake rather than in a cluster's queue
    cells: tuple["Recipe", ...] = ()  # of a grid with `pick`: the job is the one that its input `choice` names
    labeller: LabellerSettings | None = None  # whose weights it reads

    def digest(self, exclude_defaults: bool = False) -> str:
        parts = [self.script, self.inputs, self.values, self.loads, self.reads]
        return digest_of(_as_json(parts, mode="json", exclude_defaults=exclude_defaults))

    @property
    def machine(self) -> dict[str, Any]:
        """All that the job is told outside its fingerprint."""
        if self.cells:
            return self.cells[0].machine | {"cells": [cell.machine for cell in self.cells]}
        return _as_json(merged(hardware_of(self.values), self.hardware), mode="json")

    def files(self, seed: int) -> dict[str, str | list[str]]:
        def filled(paths: str | Sequence[str]) -> Any:
            return paths.replace("{seed}", str(seed)) if isinstance(paths, str) else list(map(filled, paths))

        files = {name: filled(paths) for name, paths in self.inputs.items()}
        for number, cell in enumerate(self.cells):
            files |= {f"{name}_{number}": paths for name, paths in cell.files(seed).items()}
        return files

    def spec(self, seed: int) -> str:
        if self.cells:
            specs = [json.loads(cell.spec(seed)) for cell in self.cells]
            inputs = [cell.files(seed) for cell in self.cells]
            return json.dumps({"cells": specs, "inputs": inputs}, sort_keys=True)
        content = {"files": identity(self.reads.source, self.reads.filenames)} if self.reads else {}
        content |= labeller_identity(self.labeller) if self.labeller else {}
        values = {**self.values, "seed": seed} if self.seeded else self.values
        return spec(self.script, loads=self.loads, content=content, rechecked=self.rechecked, **values)


class Recipes(dict[str, Recipe]):
    """All jobs of a plan, by the path of their first output."""

    def claim(self, template: str, recipe: Recipe) -> str:
        """Add the recipe, and give its path. The first has `{variant}` empty, so the papers' files have plain names."""
        path = template.replace("{variant}", "")
        first = self.setdefault(path, recipe)
        if first != recipe and first.digest() != recipe.digest():
            # Without the defaults, so that a release that adds a setting renames no file.
            path = template.replace("{variant}", f"-{recipe.digest(exclude_defaults=True)[:8]}")
            self.setdefault(path, recipe)
        return path

    def find(self, path: str) -> tuple[Recipe | None, int]:
        """The recipe that makes this file, and the seed that its path names."""
        seed = _SEED.search(path)
        return self.get(path) or self.get(_SEED.sub("seed{seed}", path)), int(seed[1]) if seed else 0
