"""Copy finished files to where users look for them."""

import shutil
from pathlib import Path

from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import atomic


class Publish(Task):
    sources: list[Path]
    copies: list[Path]


def main(task: Publish) -> None:
    for source, copy in zip(task.sources, task.copies, strict=True):
        with atomic(copy) as scratch:
            shutil.copyfile(source, scratch)
