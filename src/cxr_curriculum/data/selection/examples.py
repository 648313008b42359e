"""What follows from a run's studies: its examples in the shares of the mixture, and its labels and attributes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.selection.studies import marked
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import write_table

MAX_GROWTH = 20  # of an epoch, by repeats
_KEY = "\0key"  # no column of the user's is called this


def _repeats(datasets: pl.Series, shares: Mapping[str, float], seed: int) -> np.ndarray:
    """How often an epoch holds each example: once for the dataset that is largest for its share, else more often."""
    rows = {name: (datasets == name).arg_true().to_numpy() for name in shares}
    for name in (name for name, own in rows.items() if not len(own)):
        raise UserError(f"No training study of {name} gives an example for this model. Check its exclusions.csv.")
    epoch = max(len(rows[name]) / share for name, share in shares.items())
    if epoch > MAX_GROWTH * len(datasets):
        sizes = ", ".join(f"{name} has {len(own):,}" for name, own in rows.items())
        raise UserError(
            f"The weights under `data.train_on` need an epoch of {epoch:,.0f} examples, over {MAX_GROWTH} times as "
            f"many as there are ({sizes}). Bring the weights nearer to the sizes."
        )
    repeats, rng = np.ones(len(datasets), np.int64), np.random.default_rng(seed)
    for name, own in rows.items():
        each, further = divmod(round(epoch * shares[name]), len(own))
        repeats[rng.permutation(own)] = each + (np.arange(len(own)) < further)
    return repeats


def mixed(examples: pl.DataFrame, studies: pl.DataFrame, shares: Mapping[str, float], seed: int) -> pl.DataFrame:
    """With the columns `dataset`, `mismatched` and `copy_of`, and training examples repeated to give the `shares`."""
    facts = studies.select("study_id", "dataset", mismatched=pl.col("study_id") != pl.col("report_of"))
    examples = examples.join(facts, "study_id", maintain_order="left").with_columns(copy_of="id")
    training = examples.filter(split="train")
    training = training[np.repeat(np.arange(len(training)), _repeats(training["dataset"], shares, seed))]
    copy = pl.int_range(1, pl.len() + 1).over("id")
    training = training.with_columns(id=pl.when(copy == 1).then("id").otherwise(pl.format("{}#{}", "id", copy)))
    return pl.concat([training, examples.filter(pl.col("split") != "train")])


def write_by_study(inputs: Inputs, output: Path, datasets: Sequence[str], home: str, key: str) -> None:
    """The datasets' `tables` as one, in which each of the run's studies has the row of the study that `key` names."""
    tables = (marked(table, name, home) for name, table in zip(datasets, inputs["tables"], strict=True))
    known = pl.concat(tables, how="diagonal").rename({"study_id": _KEY})
    studies = inputs["studies"].select("study_id", pl.col(key).alias(_KEY))
    write_table(studies.join(known, _KEY, maintain_order="left").drop(_KEY), output)
