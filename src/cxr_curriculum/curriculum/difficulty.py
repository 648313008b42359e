"""The difficulty scores, each a function of the training examples, and the checks on a user's own. Higher is harder."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.lib.format import open_memmap

from cxr_curriculum.data.inputs import IMAGE_COLUMNS, image_rows, sentence_column
from cxr_curriculum.data.reading.sheets import as_numbers, read_sheet
from cxr_curriculum.data.text.words import count_abnormal, r2gen_tokens
from cxr_curriculum.errors import UserError

BLOCK = 8192  # embeddings in memory at a time
COPIED = 256  # images in memory at a time


def _unit_blocks(embeddings: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, len(rows), BLOCK):
        block = embeddings[rows[start : start + BLOCK]].astype(np.float64)
        yield block / np.linalg.norm(block, axis=1, keepdims=True).clip(min=1e-12)


def distance_from_normal(embeddings: np.ndarray, rows: np.ndarray, normal_rows: np.ndarray) -> np.ndarray:
    """d1: one minus the mean cosine similarity to the normal images, as one product with their mean unit vector."""
    mean_normal = sum(block.sum(0) for block in _unit_blocks(embeddings, normal_rows)) / len(normal_rows)
    return np.concatenate([1 - block @ mean_normal for block in _unit_blocks(embeddings, rows)])


def entropy(probabilities: np.ndarray) -> np.ndarray:
    """d2: the sum of each image's binary entropies, in nats (CMCL, Eq. 1)."""
    p = probabilities.astype(np.float64).clip(1e-15, 1 - 1e-15)
    return -(p * np.log(p) + (1 - p) * np.log(1 - p)).sum(1)


log = logging.getLogger(__name__)


def _prose(examples: pl.DataFrame) -> pl.Series:
    """A section's marker ends the sentence before it, and an empty section is no sentence."""
    return examples["reference"].str.replace_many(["impression :", "findings :"], [".", "."])


def with_sentences(examples: pl.DataFrame) -> pl.DataFrame:
    """Every score may count on the column `sentences`, whichever method's examples these are."""
    if "sentences" in examples.columns:
        return examples
    return examples.with_columns(sentences=sentence_column(_prose(examples)))


def all_equal(examples: pl.DataFrame) -> np.ndarray:
    """d0, the control: the seed's shuffle of ties decides the order."""
    return np.zeros(len(examples))


def visual_distance(examples: pl.DataFrame, pooled: np.ndarray, labels: pl.DataFrame) -> np.ndarray:
    """d1: how far an example's images are from the normal training images."""
    normal = examples.join(labels.filter(pl.col("No Finding") == 1), on="study_id", how="semi")
    if normal.is_empty():
        raise UserError(
            "d1 needs normal images, but no training study is labelled No Finding in labels/studies.parquet."
        )
    rows = image_rows(examples)
    return distance_from_normal(pooled, rows.ravel(), np.unique(image_rows(normal))).reshape(rows.shape).mean(1)


def visual_uncertainty(examples: pl.DataFrame, probabilities: np.ndarray) -> np.ndarray:
    """d2: how unsure the encoder's 14-way head is of an example's images."""
    return entropy(probabilities)[image_rows(examples)].mean(1)


def abnormal_sentences(examples: pl.DataFrame, normal_words: Sequence[str]) -> list[int]:
    """d3: how many of a report's sentences have none of the `normal_words`."""
    return [count_abnormal(text, normal_words) for text in _prose(examples)]


def model_loss(examples: pl.DataFrame, losses: tuple[np.ndarray, np.ndarray], d4: Literal["mean", "sum"]) -> np.ndarray:
    """d4: a report's negative log-likelihood under the model that was trained without a curriculum."""
    nll, tokens = losses
    return nll / tokens if d4 == "mean" else nll


def report_length(examples: pl.DataFrame) -> pl.Series:
    """d5: a report's length in words and full stops."""
    return examples["sentences"].list.eval(pl.element().list.len() + 1).list.sum()


def swapped(examples: pl.DataFrame) -> pl.Series:
    """The positive control: it knows the pairs that `data.mismatch` made, and puts them last."""
    if "mismatched" not in examples.columns or not examples["mismatched"].any():
        raise UserError("The score `swapped` puts mismatched pairs last, and there are none. Set `data.mismatch`.")
    return examples["mismatched"]


def reward_spread(examples: pl.DataFrame, rewards: np.ndarray) -> np.ndarray:
    """How much the rewards of an example's reports vary under the starting model: their standard deviation."""
    return rewards.std(1)


def held_out_loss(examples: pl.DataFrame, held_out: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """A report's loss per token under a model that never saw its patient."""
    return model_loss(examples, held_out, "mean")


def lack_of_confidence(examples: pl.DataFrame, history: np.ndarray) -> np.ndarray:
    """One minus the mean over a run of a report's probability per token (Swayamdipta et al. 2020)."""
    return 1 - np.exp(-history).mean(0)


def variability(examples: pl.DataFrame, history: np.ndarray) -> np.ndarray:
    """The standard deviation over a run of a report's probability per token."""
    return np.exp(-history).std(0)


def token_counts(examples: pl.DataFrame) -> list[int]:
    return [len(r2gen_tokens(reference)) for reference in examples["reference"]]


def checked_scores(values: Iterable[float], count: int, source: str) -> np.ndarray:
    try:
        scores = np.array(list(values), dtype=np.float64)
    except (TypeError, ValueError):
        scores = np.array(np.nan)
    if scores.shape != (count,) or not np.isfinite(scores).all():
        raise UserError(f"{source} must return one finite number for each of the {count} examples.")
    return scores


def check_orders(scores: np.ndarray, source: str) -> None:
    if len(scores) > 1 and np.ptp(scores) == 0:
        raise UserError(
            f"{source} gives all {len(scores):,} training examples the same difficulty, {scores[0]:g}, so it orders "
            "nothing. Correct it, or use the score `d0` for a random order."
        )


def training_rows_alone(examples: pl.DataFrame, arrays: Mapping[str, Any], folder: Path) -> tuple[pl.DataFrame, Any]:
    """Copies of these per-image arrays with only the examples' rows, and the examples renumbered to match.

    The copies lie in `folder`, since they may not fit into memory.
    """
    if not arrays:
        return examples, {}
    columns = [name for name in IMAGE_COLUMNS if name in examples.columns]
    rows = pl.concat([examples[name].explode() for name in columns]).drop_nulls().unique().sort()
    renumbered = pl.element().replace(rows, pl.int_range(len(rows), eager=True))
    copies = {}
    for name, array in arrays.items():
        first = array[0]
        copies[name] = open_memmap(folder / f"{name}.npy", "w+", first.dtype, (len(rows), *first.shape))
        for start in range(0, len(rows), COPIED):
            copies[name][start : start + COPIED] = array[rows[start : start + COPIED].to_numpy()]
    return examples.with_columns(pl.col(columns).list.eval(renumbered)), copies


def scores_from_file(ids: pl.Series, path: Path, encoding: str) -> np.ndarray:
    given = read_sheet(path, ["id", "score"], encoding=encoding)
    # Other programs write a column of whole numbers as 101.0.
    given = given.with_columns(
        id=pl.when(pl.col("id").is_in(ids.implode())).then("id").otherwise(pl.col("id").str.strip_suffix(".0"))
    )
    if len(repeated := given.filter(pl.col("id").is_duplicated())):
        raise UserError(f"{path} gives the id {repeated['id'][0]} more than once. Keep one row for each example.")
    if len(missing := ids.filter(~ids.is_in(given["id"].implode()))):
        raise UserError(f"{path} lacks {len(missing)} training examples, such as {missing[0]}. Add a row for each.")
    if len(given) > len(ids):
        log.warning("%s has %d rows that are not training examples; they are not used.", path, len(given) - len(ids))
    table = ids.to_frame("id").join(given, on="id", maintain_order="left")
    table = table.with_columns(number=as_numbers(table["score"]))
    if len(bad := table.filter(~pl.col("number").is_finite().fill_null(False))):
        raise UserError(
            f"{path}: the score of {bad['id'][0]} is {bad['score'][0] or ''!r}. "
            "Write a finite number, with a point for decimals and no thousands separator."
        )
    return table["number"].to_numpy()
