"""The labels that came with a dataset, by which `f1_abnormal_given` judges. No labeller of ours has made them."""

from pathlib import Path

import polars as pl

from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.labelling.mesh import mesh_labels
from cxr_curriculum.storage import read_table

SCHEMA = pl.Schema({"study_id": pl.String, **dict.fromkeys(ABNORMAL, pl.Int8)})


def given_labels(labels: Path, catalogue: Path) -> pl.DataFrame:
    """`study_id` and the 13 abnormal observations, from the dataset's label files, or else from its MeSH codes.

    A study that is not coded, or is blank in all 14 observations, has no row: it is unknown, not normal.
    """
    listed = read_table(labels).filter(pl.any_horizontal(pl.col(OBSERVATIONS).is_not_null()))
    if len(listed) or "mesh" not in pl.scan_parquet(catalogue, glob=False).collect_schema():
        return listed.select(SCHEMA.names()).cast(SCHEMA)
    coded = read_table(catalogue, ["study_id", "mesh"]).drop_nulls().iter_rows()
    rows = [(study, *found) for study, codes in coded if (found := mesh_labels(codes))]
    return pl.DataFrame(rows, SCHEMA, orient="row")
