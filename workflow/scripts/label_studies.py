"""Gives every study its 14 observations: the dataset's own labels where it has them, else the labeller's."""

from pathlib import Path

from cxr_curriculum.data.inputs import table_digest
from cxr_curriculum.labelling.labeller import label_studies
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.jobs import Files, StoredTask
from cxr_curriculum.storage import read_table, write_table

COLUMNS = ("study_id", "findings", "impression")


class LabelStudies(StoredTask):
    keepable = True
    studies: Path
    given: Path
    labels: Path
    labeller: LabellerSettings

    def contents(self, inputs: Files) -> object:
        return [table_digest(read_table(inputs["studies"], COLUMNS)), table_digest(read_table(inputs["given"]))]


def main(task: LabelStudies) -> None:
    reports = read_table(task.studies, COLUMNS)
    write_table(label_studies(reports, read_table(task.given), task.labeller), task.labels)
