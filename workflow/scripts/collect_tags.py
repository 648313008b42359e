"""The training studies' tags for Co-Attention: the dataset's own, or else the positive observations."""

from pathlib import Path

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.jobs import run_script
from cxr_curriculum.labelling.observations import OBSERVATIONS
from cxr_curriculum.storage import read_table, write_table


def main(studies: Path, tags: Path, labels: Path | None = None) -> None:
    table = read_table(studies, ["study_id", "split", "tags"]).filter(pl.col("split") == "train")
    if labels:
        positive = pl.concat_list(pl.when(pl.col(name) == 1).then(pl.lit(name)) for name in OBSERVATIONS)
        table = table.join(read_table(labels), on="study_id", maintain_order="left")
        table = table.with_columns(tags=positive.list.drop_nulls())
    if not table["tags"].list.len().sum():
        raise UserError(f"No training study of {studies} has a tag, and Co-Attention needs them.")
    write_table(table.select("study_id", pl.col("tags").fill_null([])), tags)


if __name__ == "__main__":
    run_script(main)
