"""Draw the labels that GIT-CXR's classifier meets in each epoch of the length curriculum."""

from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.label_mix import label_mix
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.storage import read_table


def main(index: Path, examples: Path, labels: Path, figure: list[Path], note: str, origin: Origin) -> None:
    by_row = read_table(examples, ["study_id"]).join(read_table(labels), "study_id", "left", maintain_order="left")
    save_figure(label_mix(read_table(index, ["epoch", "row", "weight"]), by_row, note, origin), figure)


if __name__ == "__main__":
    run_script(main)
