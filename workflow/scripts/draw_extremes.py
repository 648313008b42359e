"""Draw the easiest and hardest training examples under each difficulty score."""

from pathlib import Path

import numpy as np

from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.extremes import both_ends, extremes
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.shown import stored_images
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
    pixels: dict[int, np.ndarray] = {}
    start = 0
    for images in task.images:
        rows, count = ends["images"].explode().cast(int) - start, len(read_table(images, ["image_id"]))
        shards = [shard for shard in task.shards if shard.is_relative_to(images.parent)]
        stored = stored_images(rows.filter(rows.is_between(0, count - 1)), images, shards)
        pixels |= {start + row: image for row, image in stored}
        start += count
    for name in ends["curriculum"].unique(maintain_order=True):
        files = [path for path in task.figures if path.name.startswith(f"extremes_{name}.")]
        save_figure(extremes(name, ends, pixels, task.seed, task.origin), files)
