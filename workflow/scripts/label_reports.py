"""Label every distinct text in one column of some tables: a test set's references, or a group's predictions."""

from pathlib import Path

import polars as pl

from cxr_curriculum.labelling.labeller import label_texts
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.jobs import StoredTask
from cxr_curriculum.storage import read_table, write_table


class LabelReports(StoredTask):
    tables: list[Path]
    column: str
    labeller: LabellerSettings
    labels: Path


def main(task: LabelReports) -> None:
    written = pl.concat([read_table(path, [task.column]) for path in task.tables])[task.column]
    texts = written.fill_null("").unique(maintain_order=True)
    write_table(texts.to_frame("text").hstack(label_texts(texts.to_list(), task.labeller)), task.labels)
