"""Find each report's sections."""

import logging
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import SECTIONS
from cxr_curriculum.data.summary import header_advice
from cxr_curriculum.data.text.sections import with_sections
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_table

log = logging.getLogger(__name__)


class ExtractSections(Task):
    studies: Path
    sections: Path
    extra_headers: dict[str, tuple[str, ...]]


def main(task: ExtractSections) -> None:
    table = with_sections(read_table(task.studies), task.extra_headers)
    write_table(table, task.sections)
    if advice := header_advice(table):
        log.warning("%s", advice.strip())
    if run_on := table.select(pl.col("findings").str.contains(r"^[^.!?]{150,}\.?$").sum()).item():
        log.warning("Long findings without a full stop: %d. Each counts as one sentence, in labels too.", run_on)
    log.info("Of %d studies: %s.", len(table), ", ".join(f"{table[name].count()} with {name}" for name in SECTIONS))
