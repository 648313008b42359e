"""Takes someone else's CSV of id and prediction as a run on the test set."""

from pathlib import Path

from cxr_curriculum.evaluation.prediction_files import on_test_set, read_predictions
from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(file: Path, test: Path, predictions: Path, encoding: str) -> None:
    write_table(on_test_set(read_predictions(file, encoding), file, read_table(test), test), predictions)


if __name__ == "__main__":
    run_script(main)
