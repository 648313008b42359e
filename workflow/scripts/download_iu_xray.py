"""Fetch IU X-Ray's official archives into the dataset's folder. They are read as they are, without unpacking."""

import logging
from pathlib import Path

from cxr_curriculum.data.reading.archives import download_archive
from cxr_curriculum.runtime.jobs import Task

log = logging.getLogger(__name__)

ARCHIVES = ("NLMCXR_reports.tgz", "NLMCXR_png.tgz")


class DownloadIuXray(Task):
    url: str
    root: Path


def main(task: DownloadIuXray) -> None:
    log.warning("IU X-Ray is licensed CC BY-NC-ND 4.0. Cite Demner-Fushman et al., JAMIA 2016.")
    for name in ARCHIVES:
        if (task.root / name).exists():
            log.info("%s is there already.", task.root / name)
        else:
            download_archive(f"{task.url.rstrip('/')}/{name}", task.root / name)
            log.info("Fetched %s.", task.root / name)
