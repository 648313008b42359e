"""Counts what a dataset holds and what was left out, as one page and as a CSV file for each of its tables."""

from pathlib import Path

from cxr_curriculum.data import summary
from cxr_curriculum.reporting.tables.dataset_summary import summary_page
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_csv, read_table, write_csv, write_text


class SummariseDataset(Task):
    studies: Path
    sections: Path
    images: Path
    exclusions: Path
    labels: Path
    given: Path
    page: Path
    dataset: str
    labeller: str


def main(task: SummariseDataset) -> None:
    reports, images = read_table(task.studies), read_table(task.images, ["study_id", "view", "view_guessed", "notes"])
    tables = {
        "splits": summary.count_splits(reports, images),
        "views": summary.count_views(reports, images),
        "sections": summary.count_sections(reports),
        "headers": summary.count_unknown_headers(read_table(task.sections)),
        "notes": summary.count_image_notes(images),
        "exclusions": summary.count_exclusions(read_csv(task.exclusions)),
        "labels": summary.label_prevalence(reports, read_table(task.labels)),
        "lengths": summary.report_lengths(reports),
        "repeats": summary.repeated_reports(reports),
    }
    for name, table in tables.items():
        write_csv(table, task.page.with_name(f"{name}.csv"))
    given_labels = len(read_table(task.given, ["study_id"]).join(reports, on="study_id", how="semi"))
    write_text(summary_page(task.dataset, tables, given_labels, task.labeller), task.page)
