"""CMCL's examples: a study's images, and its findings as the target. And the words and tags learnt from them."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import polars as pl

from cxr_curriculum.data.imaging.views import cmcl_pair
from cxr_curriculum.data.inputs import Inputs, sentence_column
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.lstm.vocabulary import SPECIAL_WORDS, build_vocabulary
from cxr_curriculum.storage import write_json, write_table


def cmcl_examples(
    studies: pl.DataFrame, images: pl.DataFrame, per_example: Literal["pair", "single"]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The examples of all splits, and the studies that give none, with the reason."""
    studies = studies.select(
        "study_id", "patient_id", "split", reference="findings", sentences=sentence_column(studies["findings"])
    )
    usable = pl.col("sentences").list.len() > 0
    reason = pl.when(pl.col("reference").is_null()).then(pl.lit("no findings section"))
    excluded = studies.filter(~usable).select(
        id="study_id", reason=reason.otherwise(pl.lit("no words in the findings"))
    )

    images = images.with_row_index("row")
    if per_example == "single":
        inputs = images.select("study_id", id="image_id", images=pl.concat_list("row"))
    else:
        by_study = images.group_by("study_id", maintain_order=True).agg("row", "view")
        pairs = [[rows[place] for place in cmcl_pair(views)] for _, rows, views in by_study.iter_rows()]
        inputs = by_study.select("study_id", id="study_id", images=pl.Series(pairs, dtype=pl.List(pl.UInt32)))
    examples = studies.filter(usable).join(inputs, on="study_id", maintain_order="left_right")
    return examples.select("id", pl.exclude("id")), excluded


def write_vocabulary(inputs: Inputs, output: Path, min_count: int) -> None:
    if inputs["train"].is_empty():
        raise UserError(f"{output.parent} has no training examples. Check the dataset's splits and exclusions.csv.")
    learnt = build_vocabulary(
        (sentences for (sentences,) in inputs["train"].select("sentences").iter_rows()), min_count
    )
    if len(learnt.words) == len(SPECIAL_WORDS):
        raise UserError(f"No word occurs {min_count} times in training. Lower `cmcl.examples.min_word_count`.")
    logging.getLogger(__name__).info("%d words.", len(learnt.words))
    write_json(asdict(learnt), output)


def write_tags(inputs: Inputs, output: Path) -> None:
    """The training studies' tags for Co-Attention: the dataset's own or, given labels, the positive observations."""
    table = inputs["studies"].filter(split="train").select("study_id", "tags")
    if "labels" in inputs:
        positive = pl.concat_list(pl.when(pl.col(name) == 1).then(pl.lit(name)) for name in OBSERVATIONS)
        table = table.join(inputs["labels"], on="study_id", maintain_order="left")
        table = table.with_columns(tags=positive.list.drop_nulls())
    if not table["tags"].list.len().sum():
        raise UserError("No training study has a tag or a positive observation, and Co-Attention needs them.")
    write_table(table.select("study_id", pl.col("tags").fill_null([])), output)
