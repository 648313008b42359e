"""Draw the easiest and hardest training examples under each of CMCL's four scores."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.extremes import both_ends, extremes
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.shown import training_images
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawExtremes(Task):
    order: Path
    examples: Path
    images: list[Path]  # of each dataset that the examples are from
    shards: list[Path]
    figures: list[Path]
    seed: int
    origin: Origin


def main(task: DrawExtremes) -> None:
    ends = both_ends(read_table(task.order), read_table(task.examples, ["id", "study_id", "images", "reference"]))
    pixels = training_images(ends["images"].explode(), task.images, task.shards)
    for name in ends["curriculum"].unique(maintain_order=True):
        files = [path for path in task.figures if path.name.startswith(f"extremes_{name}.")]
        save_figure(extremes(name, ends, pixels, f"seed {task.seed}", task.origin), files)
