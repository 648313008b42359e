"""Make a file that a method wants before it trains, such as its vocabulary."""

import inspect
from pathlib import Path
from typing import Any

from cxr_curriculum.data.inputs import Inputs, contents_for
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.jobs import Files, StoredTask


class Prepare(StoredTask):
    keepable = True
    function: str
    values: dict[str, Any]
    seed: int | None = None
    output: Path

    def contents(self, inputs: Files) -> object:
        return contents_for(inputs, ("train", "val"))


def main(task: Prepare) -> None:
    seeded = {} if task.seed is None else {"seed": task.seed}
    function = registry.load(task.function)
    resumed = {"workspace": task.workspace} if "workspace" in inspect.signature(function).parameters else {}
    function(Inputs.of(task.job.inputs), task.output, **task.values, **seeded, **resumed)
