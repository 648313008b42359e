"""Finds the patients whom one dataset of a mixture trains on and another holds out."""

from collections.abc import Mapping

import polars as pl

from cxr_curriculum.data.catalogue import SPLITS
from cxr_curriculum.data.leaks import Pixels, leaking_images

_STAGE = pl.col("split").replace_strict({split: stage for stage, split in enumerate(SPLITS)})


def overlapping_patients(
    studies: pl.DataFrame, images: pl.DataFrame, pixels: Pixels, layouts: Mapping[str, str]
) -> pl.DataFrame:
    """Columns dataset, patient_id and reason. Of a patient in two splits, the earlier of train, val, test is named.

    `studies` have `dataset`, and `own_id` for the patient's id there. Ids are compared only within one layout, as a
    hospital's patient 17 is not IU X-Ray's. Images are compared across all.
    """
    patients = studies.select("dataset", "own_id", "split", layout=pl.col("dataset").replace(layouts)).unique()
    latest = patients.sort(_STAGE, "dataset").unique(["layout", "own_id"], keep="last")
    twice = patients.join(latest, ["layout", "own_id"], suffix="_later").filter(
        pl.col("split") != pl.col("split_later")
    )
    by_id = pl.format("the same patient id is in the {} split of {}", "split_later", "dataset_later")

    placed = images.select("image_id", "study_id").join(studies, "study_id", maintain_order="left")
    others = studies.select(other_study="study_id", other_dataset="dataset")
    copies = leaking_images(placed, pixels).join(others, "other_study", maintain_order="left")
    by_image = pl.format("the same image is in the {} split of {}", "other_split", "other_dataset")
    found = [
        rows.select("dataset", patient_id="own_id", reason=why) for rows, why in ((twice, by_id), (copies, by_image))
    ]
    return pl.concat(found).unique(["dataset", "patient_id"], keep="first").sort("dataset", "patient_id")
