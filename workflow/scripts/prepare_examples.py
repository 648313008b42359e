"""Make a method's examples, in one file for each split, so that training is never handed the test split."""

import logging
from pathlib import Path

from cxr_curriculum.data.selection.examples import mixed
from cxr_curriculum.methods.interface import ExampleSet
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_csv, write_table

log = logging.getLogger(__name__)


class PrepareExamples(Task):
    studies: Path
    images: Path
    examples: ExampleSet
    splits: list[Path]  # each named after its split
    exclusions: Path
    shares: dict[str, float] | None = None  # by dataset, for the studies of a run with `data`
    seed: int = 0


def main(task: PrepareExamples) -> None:
    function = registry.load(task.examples.function)
    studies = read_table(task.studies)
    examples, excluded = function(studies, read_table(task.images), **dict(task.examples.values))
    if task.shares:
        examples = mixed(examples, studies, task.shares, task.seed)
    for path in task.splits:
        split = examples.filter(split=path.stem).drop("split")
        log.info("%s: %d examples.", path.stem, len(split))
        write_table(split, path)
    write_csv(excluded, task.exclusions)
    if len(excluded):
        level = logging.INFO if task.shares else logging.WARNING  # the dataset's own examples have said so
        log.log(level, "%d studies give no example for these models: see %s.", len(excluded), task.exclusions)
