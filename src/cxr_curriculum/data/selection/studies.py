"""The studies that a run learns from: several datasets as one, a share of their patients, and swapped reports."""

import hashlib
from collections.abc import Iterable

import numpy as np
import polars as pl

from cxr_curriculum.data.catalogue import SECTIONS
from cxr_curriculum.errors import UserError

IDS = ("study_id", "patient_id", "image_id", "report_of")
REPORT = (*SECTIONS, "addendum", "tags")  # the columns that a report takes along to another study


def marked(table: pl.DataFrame, dataset: str, home: str) -> pl.DataFrame:
    """With `dataset:` before its ids, so that those of two datasets differ. The project's own dataset keeps its ids."""
    prefix = "" if dataset == home else f"{dataset}:"
    return table.with_columns((prefix + pl.col(name)).alias(name) for name in IDS if name in table)


def _drawn(ids: Iterable[str], purpose: str, seed: int) -> list[str]:
    """In an order that the seed draws. A shorter start of it lies within a longer one, whatever the rows' order."""
    return sorted(set(ids), key=lambda each: hashlib.sha256(f"{purpose}:{seed}:{each}".encode()).digest())


def subset(training: pl.DataFrame, fraction: float, seed: int) -> pl.DataFrame:
    """All studies of this share of the patients, and of one at least."""
    patients = _drawn(training["patient_id"], "fraction", seed)
    return training.filter(pl.col("patient_id").is_in(patients[: max(1, round(fraction * len(patients)))]))


def _donors(studies: pl.DataFrame, share: float, seed: int) -> dict[str, str]:
    """For this share of the studies, the one among them whose report each gets."""
    count = round(share * len(studies))
    count = count if count != 1 else 2 if len(studies) > 1 else 0
    chosen = studies.filter(pl.col("study_id").is_in(_drawn(studies["study_id"], "mismatch", seed)[:count]))
    if chosen.is_empty():
        return {}
    # Each patient's studies stand together in a ring, which turns so far that none gets a report of the same patient.
    own = dict(chosen.sort("study_id").group_by("patient_id").agg("study_id").iter_rows())
    ring = [study for patient in _drawn(own, "ring", seed) for study in own[patient]]
    turn = min(max(map(len, own.values())), count // 2)
    return dict(zip(ring, np.roll(ring, turn).tolist(), strict=True))


def swapped(training: pl.DataFrame, share: float, seed: int) -> pl.DataFrame:
    """With this share of the reports under other studies, and the study that each came from as `report_of`.

    Reports with findings are swapped apart from those with only an impression, so every model keeps its examples.
    """
    has_findings = pl.col("findings").is_not_null()
    kinds = training.filter(has_findings), training.filter(~has_findings, pl.col("impression").is_not_null())
    donors = {study: donor for kind in kinds for study, donor in _donors(kind, share, seed).items()}
    columns = [name for name in REPORT if name in training]
    reports = training.select(*columns, report_of="study_id")
    moved = training.drop(columns).with_columns(report_of=pl.col("study_id").replace(donors))
    return moved.join(reports, "report_of", maintain_order="left").select(*training.columns, "report_of")


def selected(studies: pl.DataFrame, dataset: str, fraction: float, mismatch: float, seed: int) -> pl.DataFrame:
    """One dataset's training studies as a run sees them, and its validation studies as they are."""
    training = studies.filter(split="train")
    if training.is_empty():
        raise UserError(
            f"The dataset {dataset} has no training study. Check its splits, or leave it out of `train_on`."
        )
    training = swapped(subset(training, fraction, seed), mismatch, seed)
    if mismatch and (training["study_id"] == training["report_of"]).all():
        raise UserError(
            f"`data.mismatch: {mismatch:g}` swaps none of the {len(training)} training reports of {dataset}. "
            "Raise it, or `data.fraction`."
        )
    validation = studies.filter(split="val").with_columns(report_of="study_id")
    return pl.concat([training, validation]).with_columns(dataset=pl.lit(dataset))
