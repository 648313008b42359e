"""Write an experiment's index file: its training examples in the order of each score, or epoch by epoch."""

from pathlib import Path
from typing import Literal

from cxr_curriculum.curriculum.length import length_index
from cxr_curriculum.curriculum.ordering import fused, index_of
from cxr_curriculum.curriculum.settings import LengthCurriculumSettings
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_table


class OrderExamples(Task):
    scores: list[Path]
    names: list[str]
    reverse: bool
    seed: int
    fuse: Literal["scaled", "raw"] | None = None
    length: LengthCurriculumSettings | None = None
    passes: int = 0
    order: Path


def main(task: OrderExamples) -> None:
    tables = [read_table(path) for path in task.scores]
    ids, by_name = (
        tables[0]["id"],
        {name: each["score"].to_numpy() for name, each in zip(task.names, tables, strict=True)},
    )
    if task.fuse:
        by_name = {"fused": fused(by_name, scaled=task.fuse == "scaled")}
    if task.length:
        [lengths] = by_name.values()
        index = length_index(ids.to_list(), -lengths if task.reverse else lengths, task.passes, task.length, task.seed)
    else:
        index = index_of(ids, by_name, task.seed, task.reverse)
    write_table(index, task.order)
