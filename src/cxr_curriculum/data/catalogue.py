"""What a dataset's files say, before any image is decoded.

The module `layouts/<layout>.py` has `read_catalogue(root: Path, settings) -> Catalogue`, and is loaded by name.
A layout lists what should be there. The later stages find the sections in `report`, exclude images that are missing
or unreadable, and exclude the studies that this leaves with no image.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from cxr_curriculum.data.text.lines import closed, unwrap
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.migrations.tables import with_addendum_columns

SPLITS = ("train", "val", "test")
SECTIONS = ("findings", "impression", "indication", "history")

STUDY_SCHEMA = pl.Schema(
    {
        "study_id": pl.String(),
        "patient_id": pl.String(),
        "split": pl.String(),
        "report": pl.String(),  # free text, which fills the section columns that are null
        "findings": pl.String(),
        "impression": pl.String(),
        "indication": pl.String(),
        "history": pl.String(),
        "tags": pl.List(pl.String),
        "mesh": pl.List(pl.String),  # whole MeSH codes. They only judge, so they stay out of the dataset's own table
        "study_time": pl.Datetime("us"),  # local time; midnight when only the day is known, null when not even that
        "study_order": pl.Int32(),  # among the patient's studies, from 1; null: assembly derives it from the time
        "addendum": pl.String(),  # given apart from the report, as in a further row of a sheet
        "addendum_counts": pl.Boolean(),  # it then goes at the end of the impression too
    }
)
IMAGE_SCHEMA = pl.Schema(
    {
        "image_id": pl.String,
        "study_id": pl.String,
        "path": pl.String,  # relative to the dataset's root, or absolute
        "member": pl.String,  # the image's name inside `path`, when that is an archive
        "view": pl.String,  # null: take it from the DICOM header, if there is one
        "view_guessed": pl.Boolean,
        "guess_view": pl.Boolean,  # if the view stays unknown, guess it even without the setting `guess_views`
        "may_be_page": pl.Boolean,  # nothing vouches for it, so leave it out if its pixels look like a page of text
    }
)
EXCLUSION_SCHEMA = pl.Schema({"id": pl.String, "reason": pl.String})

Rows = pl.DataFrame | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Catalogue:
    studies: pl.DataFrame
    images: pl.DataFrame  # a study's images in the dataset's order
    labels: pl.DataFrame | None  # study_id and the observations by name, as Int8: 1, 0, -1 or null
    exclusions: pl.DataFrame  # reasons name no file or id, so that they can be counted

    @classmethod
    def of(cls, studies: Rows, images: Rows, labels: pl.DataFrame | None = None, exclusions: Rows = ()) -> Self:
        """Check the tables and add the columns that they lack. Images of unlisted studies become exclusions.

        Studies need `study_id`, `patient_id` and `split`; images need `image_id`, `study_id` and `path`.
        """
        studies = _conform(studies, STUDY_SCHEMA).with_columns(pl.col("tags").fill_null([]))
        images = _conform(images, IMAGE_SCHEMA).with_columns(pl.col(pl.Boolean).fill_null(False))
        exclusions = _conform(exclusions, EXCLUSION_SCHEMA)
        _check_ids(studies["study_id"], "study")
        _check_ids(images["image_id"], "image")
        _check_splits(studies)
        # The images of an excluded study are accounted for by that study's row.
        strays = images.join(studies, on="study_id", how="anti", maintain_order="left")
        strays = strays.join(exclusions, left_on="study_id", right_on="id", how="anti", maintain_order="left")
        exclusions = pl.concat([exclusions, excluded(strays["image_id"], "image belongs to no listed study")])
        return cls(studies, images.join(studies, on="study_id", how="semi", maintain_order="left"), labels, exclusions)


def among(study_ids: pl.Series) -> pl.Expr:
    return pl.col("study_id").is_in(study_ids.implode())


def excluded(ids: Iterable[str], reason: str) -> pl.DataFrame:
    """Rows for `Catalogue.exclusions`."""
    table = pl.DataFrame({"id": pl.Series(ids if isinstance(ids, pl.Series) else list(ids), dtype=pl.String)})
    return table.with_columns(reason=pl.repeat(reason, pl.len(), dtype=pl.String))


def with_addenda(studies: pl.DataFrame) -> pl.DataFrame:
    """Appends each addendum that counts to its study's impression. The sections must have been found."""
    studies = with_addendum_columns(studies)
    added = studies.select(pl.when("addendum_counts").then(pl.col("addendum").str.normalize("NFC"))).to_series()
    impressions = [
        f"{closed(own)} {unwrap(more)}" if own and more else own or unwrap(more or "") or None
        for own, more in zip(studies["impression"], added, strict=True)
    ]
    return studies.with_columns(pl.Series("impression", impressions, pl.String))


def _conform(rows: Rows, schema: pl.Schema) -> pl.DataFrame:
    table = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(list(rows), schema=schema)
    absent = [pl.repeat(None, pl.len(), dtype=kind).alias(name) for name, kind in schema.items() if name not in table]
    return table.with_columns(absent).select(schema.names()).cast(schema)


def _check_ids(ids: pl.Series, kind: str) -> None:
    if ids.has_nulls():
        raise UserError(f"{ids.null_count()} {kind} rows have no id. Fill in the ids, or remove those rows.")
    if len(repeated := ids.filter(ids.is_duplicated())):
        raise UserError(f"The {kind} id {repeated[0]!r} is listed more than once. Give each {kind} one row.")


def _check_splits(studies: pl.DataFrame) -> None:
    if len(unknown := studies.filter(~pl.col("split").is_in(SPLITS).fill_null(False))):
        study, split = unknown.select("study_id", "split").row(0)
        raise UserError(f"Study {study!r} has the split {split!r}. Use one of {', '.join(SPLITS)}.")
    if len(unnamed := studies.filter(pl.col("patient_id").is_null())):
        raise UserError(f"Study {unnamed['study_id'][0]!r} has no patient id. Fill it in.")
    by_patient = studies.group_by("patient_id", maintain_order=True).agg(pl.col("split").unique(maintain_order=True))
    if len(crossing := by_patient.filter(pl.col("split").list.len() > 1)):
        patient, splits = crossing.row(0)
        raise UserError(
            f"Patient {patient!r} is in both {splits[0]} and {splits[1]} (patients in several splits: {len(crossing)}),"
            " which would inflate the test scores. Put all of a patient's studies in one split."
        )


def split_by_patient(patients: Iterable[str], seed: int = 0, val: float = 0.1, test: float = 0.2) -> pl.Series:
    """The split of each entry of `patients`, which may repeat. `val` and `test` are shares of the patients.

    Patients are ranked by a seeded hash, so row order has no effect and a new patient moves at most two others.
    """
    patients = list(patients)
    ranked = sorted(set(patients), key=lambda patient: hashlib.sha256(f"{seed}:{patient}".encode()).digest())
    test_end, val_end = round(test * len(ranked)), round((test + val) * len(ranked))
    splits = {
        patient: "test" if rank < test_end else "val" if rank < val_end else "train"
        for rank, patient in enumerate(ranked)
    }
    return pl.Series("split", [splits[patient] for patient in patients], dtype=pl.String)
