"""Draw the labels that GIT-CXR's classifier meets in each epoch of the length curriculum."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.label_mix import label_mix
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawLabelMix(Task):
    order: Path
    examples: Path
    labels: Path
    figure: list[Path]
    note: str
    origin: Origin


def main(task: DrawLabelMix) -> None:
    by_row = read_table(task.examples, ["study_id"]).join(
        read_table(task.labels), "study_id", "left", maintain_order="left"
    )
    save_figure(
        label_mix(read_table(task.order, ["epoch", "row", "weight"]), by_row, task.note, task.origin), task.figure
    )
