"""d5: the length of each training report, in words and full stops."""

from pathlib import Path

import polars as pl

from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(examples: Path, scores: Path) -> None:
    length = pl.col("sentences").list.eval(pl.element().list.len() + 1).list.sum().cast(pl.Float64)
    write_table(read_table(examples, ["id", "sentences"]).select("id", score=length), scores)


if __name__ == "__main__":
    run_script(main)
