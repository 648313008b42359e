"""GIT-CXR's examples: one for each frontal image (SV), or one for each study that has a frontal (MV)."""

from typing import Literal

import polars as pl

from cxr_curriculum.imaging.views import is_frontal, multi_view_slots
from cxr_curriculum.text import gitcxr

NO_SECTION = "the report has neither findings nor an impression"
NO_FRONTAL = "the study has no frontal (AP or PA) image"

_SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys(("id", "study_id", "patient_id", "split", "reference", "context"), pl.String()),
    "images": pl.List(pl.UInt32),  # as shown outside training
    "second_views": pl.List(pl.UInt32),  # training fills the second slot from these at random
}


def git_examples(
    studies: pl.DataFrame, images: pl.DataFrame, views: Literal["sv", "mv"]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The examples of all splits, and the studies left out (id, reason)."""
    by_study = images.with_row_index("row").group_by("study_id").agg("row", "image_id", "view")
    examples: list[tuple[object, ...]] = []
    exclusions = []
    for study in studies.join(by_study, on="study_id", maintain_order="left").iter_rows(named=True):
        rows, slots = study["row"], multi_view_slots(study["view"])
        reference = gitcxr.target(study["impression"], study["findings"])
        if reference == gitcxr.target(None, None):
            exclusions.append((study["study_id"], NO_SECTION))
            continue
        if slots is None:
            exclusions.append((study["study_id"], NO_FRONTAL))
            continue
        context = gitcxr.context(study["history"], study["indication"])
        shared = (study["study_id"], study["patient_id"], study["split"], reference, context)
        if views == "mv":
            frontal, seconds = rows[slots[0]], [rows[slot] for slot in slots[1]]
            examples.append((study["study_id"], *shared, [frontal, seconds[0]], seconds))
        else:
            pictures = zip(study["image_id"], rows, study["view"], strict=True)
            examples += [(image_id, *shared, [row], []) for image_id, row, view in pictures if is_frontal(view)]
    return (
        pl.DataFrame(examples, schema=_SCHEMA, orient="row"),
        pl.DataFrame(exclusions, schema={"id": pl.String, "reason": pl.String}, orient="row"),
    )
