"""GIT-CXR's cleaned text and its examples: one for each frontal image (SV), or each study with a frontal (MV)."""

import re
from pathlib import Path
from typing import Any, Literal

import polars as pl

from cxr_curriculum.data.imaging.views import FRONTAL_VIEWS, is_frontal, multi_view_slots
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.text.words import lower_case
from cxr_curriculum.methods.git.source import read_pieces
from cxr_curriculum.methods.git.wordpiece import WordPiece, learn_pieces
from cxr_curriculum.storage import write_json

IMPRESSION_MARKER = "impression :"
FINDINGS_MARKER = "findings :"

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_UNWANTED = re.compile(r"[^\w.,/]")
# The released code's: a number takes the full stop after it, and letters outside a to z go.
_RELEASED_NUMBER = re.compile(r"\d+(?:\.\d*)?")
_RELEASED_UNWANTED = re.compile(r"[^a-z_.,/]")
_REPEAT = re.compile(r"([.,_/])\1+")


def clean(text: str | None, as_released: bool = False) -> str:
    """Lower-case letters and `. , _ /` only. No colon survives, so a section cannot be mistaken for a marker."""
    number, unwanted = (_RELEASED_NUMBER, _RELEASED_UNWANTED) if as_released else (_NUMBER, _UNWANTED)
    text = lower_case(text or "")
    if as_released:  # there a colon is a full stop already, so 10:30 is one number
        text = re.sub("[:;]", ".", text)
    text = re.sub("[:;]", ".", number.sub("_", text))
    text = _REPEAT.sub(r"\1", unwanted.sub(" ", text))
    return " ".join(text.replace("/", " / ").split())


def target(impression: str | None, findings: str | None, as_released: bool = False) -> str:
    """`impression : … findings : …`. Both markers stay when a section is empty."""
    parts = (IMPRESSION_MARKER, clean(impression, as_released), FINDINGS_MARKER, clean(findings, as_released))
    return " ".join(filter(None, parts))


def context(history: str | None, indication: str | None, as_released: bool = False) -> str:
    """The history, then the indication; empty when the study has neither."""
    return " ".join(filter(None, (clean(history, as_released), clean(indication, as_released))))


NO_SECTION = "the report has neither findings nor an impression"
NO_FRONTAL = "the study has no frontal (AP or PA) image"

_SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys(("id", "study_id", "patient_id", "split", "reference", "context"), pl.String()),
    "images": pl.List(pl.UInt32),  # as shown outside training
    "second_views": pl.List(pl.UInt32),  # training fills the second slot from these at random
}


def git_examples(
    studies: pl.DataFrame, images: pl.DataFrame, views: Literal["sv", "mv"], as_released: bool = False
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The examples of all splits, and the studies left out (id, reason)."""
    images = images.with_row_index("row")
    if as_released:  # a named view that is not frontal may fill the second slot
        images = images.with_columns(pl.col("view").fill_null("BLANK"))
    by_study = images.group_by("study_id").agg("row", "image_id", "view")
    examples: list[tuple[object, ...]] = []
    exclusions = []
    for study in studies.join(by_study, on="study_id", maintain_order="left").iter_rows(named=True):
        rows, slots = study["row"], multi_view_slots(study["view"])
        reference = target(study["impression"], study["findings"], as_released)
        if reference == target(None, None):
            exclusions.append((study["study_id"], NO_SECTION))
            continue
        if slots is None:
            exclusions.append((study["study_id"], NO_FRONTAL))
            continue
        history = context(study["history"], study["indication"], as_released)
        shared = (study["study_id"], study["patient_id"], study["split"], reference, history)
        if views == "mv":
            frontal, seconds = rows[slots[0]], [rows[slot] for slot in slots[1]]
            examples.append((study["study_id"], *shared, [frontal, seconds[0]], seconds))
        else:
            pictures = zip(study["image_id"], rows, study["view"], strict=True)
            examples += [(image_id, *shared, [row], []) for image_id, row, view in pictures if is_frontal(view)]
    table = pl.DataFrame(examples, schema=_SCHEMA, orient="row")
    if as_released and views == "mv":  # training fills the first slot from these at random
        frontals = images.filter(pl.col("view").is_in(FRONTAL_VIEWS)).group_by("study_id").agg(first_views="row")
        table = table.join(frontals, on="study_id", maintain_order="left")
    return table, pl.DataFrame(exclusions, schema={"id": pl.String, "reason": pl.String}, orient="row")


def write_pieces(inputs: Inputs, output: Path, weights: str | None, size: int) -> None:
    """The pretrained GIT's word pieces or, without one, those learnt from the training split."""
    texts = inputs["train"]
    pieces = read_pieces(weights) if weights else learn_pieces([*texts["reference"], *texts["context"]], size)
    write_json({"pieces": pieces}, output)


def piece_counts(examples: pl.DataFrame, vocabulary: dict[str, Any]) -> list[int]:
    tokeniser = WordPiece(vocabulary["pieces"])
    return [len(tokeniser.encode(reference)) for reference in examples["reference"]]
