"""Draw each rater's studies. It needs no predictions, so a test split that is too small is known early."""

from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.review.sampling import draw_sample
from cxr_curriculum.storage import read_table, write_table


def main(
    examples: Path,
    sample: Path,
    raters: tuple[str, ...],
    models: tuple[str, ...],
    studies: int,
    overlap: int,
    seed: int,
) -> None:
    test = read_table(examples, ["id", "study_id", "patient_id"])
    write_table(draw_sample(test, raters, models, studies, overlap, seed), sample)


if __name__ == "__main__":
    run_script(main)
