"""CMCL's examples, with what else the model reads: the context, and the patient's previous study."""

import logging
from pathlib import Path
from typing import Any, Literal

import polars as pl

from cxr_curriculum.data.imaging.views import cmcl_pair
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.priors import previous_studies
from cxr_curriculum.methods.lstm.examples import cmcl_examples
from cxr_curriculum.methods.vlm.settings import Checkpoint
from cxr_curriculum.storage import write_table

log = logging.getLogger(__name__)
_ROWS = pl.List(pl.UInt32)


def _priors(studies: pl.DataFrame, images: pl.DataFrame, views: int) -> pl.DataFrame:
    priors = previous_studies(studies)
    by_study = images.with_row_index("row").group_by(prior_id="study_id").agg("row", "view")
    priors = priors.join(by_study, "prior_id", maintain_order="left")
    pairs = priors.select("row", "view").iter_rows()
    shown = [[rows[place] for place in cmcl_pair(codes)[:views]] for rows, codes in pairs]
    return priors.select("study_id", "prior_id", "prior_report", prior_images=pl.Series(shown, dtype=_ROWS))


def vlm_examples(
    studies: pl.DataFrame,
    images: pl.DataFrame,
    per_example: Literal["pair", "single"],
    views: int,
    context: bool,
    prior: bool,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The examples of all splits, and the studies that give none. Ids and references are those of `cmcl_examples`."""
    examples, excluded = cmcl_examples(studies, images, per_example)
    examples = examples.with_columns(pl.col("images").list.head(views))
    if context:
        told = pl.concat_str("history", "indication", separator=" ", ignore_nulls=True)
        examples = examples.join(studies.select("study_id", context=told), "study_id", "left", maintain_order="left")
    if prior:
        examples = examples.join(_priors(studies, images, views), "study_id", "left", maintain_order="left")
        examples = examples.with_columns(pl.col("prior_images").fill_null(pl.lit([], _ROWS)))
        log.info("%d of %d examples have a previous study.", examples["prior_id"].count(), len(examples))
    return examples, excluded


def write_lengths(inputs: Inputs, output: Path, checkpoint: dict[str, Any]) -> None:
    """Write the training reports' lengths, in the checkpoint's tokens."""
    from cxr_curriculum.methods.vlm.chat import chat_of

    chat = chat_of(Checkpoint(**checkpoint))
    lengths = [len(chat.answer(report)) for report in inputs["train"]["reference"]]
    write_table(pl.DataFrame({"tokens": lengths}, {"tokens": pl.Int64}), output)


def token_counts(examples: pl.DataFrame, lengths: pl.DataFrame) -> list[int]:
    return lengths["tokens"].to_list()
