"""Write an experiment's index file: the training examples from easy to hard, under each of its scores."""

from pathlib import Path
from typing import Literal

from cxr_curriculum.curriculum.ordering import fused, index_of
from cxr_curriculum.jobs import run_script
from cxr_curriculum.storage import read_table, write_table


def main(scores: list[Path], index: Path, names: list[str], fuse: Literal["scaled", "raw"] | None, seed: int) -> None:
    tables = [read_table(path) for path in scores]
    by_name = {name: table["score"].to_numpy() for name, table in zip(names, tables, strict=True)}
    if fuse:
        by_name = {"fused": fused(by_name, scaled=fuse == "scaled")}
    write_table(index_of(tables[0]["id"], by_name, seed), index)


if __name__ == "__main__":
    run_script(main)
