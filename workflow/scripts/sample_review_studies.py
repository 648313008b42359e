"""Draw each rater's studies. It needs no predictions, so a test split that is too small is known early."""

from pathlib import Path

from cxr_curriculum.reporting.pages.review.sampling import draw_sample
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_table


class SampleReviewStudies(Task):
    examples: Path
    sample: Path
    raters: tuple[str, ...]
    models: tuple[str, ...]
    studies: int
    overlap: int
    seed: int


def main(task: SampleReviewStudies) -> None:
    test = read_table(task.examples, ["id", "study_id", "patient_id"])
    write_table(draw_sample(test, task.raters, task.models, task.studies, task.overlap, task.seed), task.sample)
