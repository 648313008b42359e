"""d0, the control: all training examples are equally hard, so the seed's shuffle of ties decides their order."""

from pathlib import Path

import polars as pl

from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(examples: Path, scores: Path) -> None:
    write_table(read_table(examples, ["id"]).with_columns(score=pl.lit(0.0)), scores)


if __name__ == "__main__":
    run_script(main)
