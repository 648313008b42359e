"""Draw how the four difficulty scores correlate."""

from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.correlation import score_correlation
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.storage import read_table


def main(index: Path, figure: list[Path], seed: int, origin: Origin) -> None:
    save_figure(score_correlation(read_table(index), seed, origin), figure)


if __name__ == "__main__":
    run_script(main)
