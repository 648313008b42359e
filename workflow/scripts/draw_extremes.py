"""Draw the easiest and hardest training examples under each difficulty score."""

from pathlib import Path

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.extremes import both_ends, extremes
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.shown import stored_images
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawExtremes(Task):
    order: Path
    examples: Path
    images: Path
    shards: list[Path]
    figures: list[Path]
    seed: int
    origin: Origin


def main(task: DrawExtremes) -> None:
    ends = both_ends(read_table(task.order), read_table(task.examples, ["id", "study_id", "images", "reference"]))
    pixels = dict(stored_images(ends["images"].explode(), task.images, task.shards))
    for name in ends["curriculum"].unique(maintain_order=True):
        files = [path for path in task.figures if path.name.startswith(f"extremes_{name}.")]
        save_figure(extremes(name, ends, pixels, task.seed, task.origin), files)
