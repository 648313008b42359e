"""Generate the demo's raw files. The manifest is written last, and stands for them all."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from cxr_curriculum.data.layouts.demo import write_study
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_json

log = logging.getLogger(__name__)
FOLDERS = ("images", "reports")


class DrawDemo(Task):
    manifest: Path
    studies: int

    def written(self) -> list[Path]:
        return [self.manifest, *(self.manifest.with_name(folder) for folder in FOLDERS)]


def main(task: DrawDemo) -> None:
    for folder in FOLDERS:
        shutil.rmtree(task.manifest.parent / folder, ignore_errors=True)
    with ThreadPoolExecutor(task.job.threads) as pool:
        studies = list(pool.map(partial(write_study, task.manifest.parent), range(task.studies)))
    write_json({"studies": studies}, task.manifest)
    log.info("Drew %d studies.", task.studies)
