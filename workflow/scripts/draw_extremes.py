"""Draw the easiest and hardest training examples under each difficulty score."""

from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.extremes import both_ends, extremes
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.stored_images import stored_images
from cxr_curriculum.storage import read_table


def main(
    index: Path, examples: Path, images: Path, shards: list[Path], figures: list[Path], seed: int, origin: Origin
) -> None:
    ends = both_ends(read_table(index), read_table(examples, ["id", "study_id", "images", "reference"]))
    pixels = stored_images(ends["images"].explode(), images, shards)
    for name in ends["curriculum"].unique(maintain_order=True):
        files = [path for path in figures if path.stem == f"extremes_{name}"]
        save_figure(extremes(name, ends, pixels, seed, origin), files)


if __name__ == "__main__":
    run_script(main)
