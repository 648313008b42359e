"""A hospital's own export: a tree of DICOM, JPEG or PNG files, and a sheet of reports.

Exports often name folders after patients, so messages here give a line of the sheet and never an image's path.
"""

import logging
import re
from pathlib import Path

import polars as pl

from cxr_curriculum.data.attributes import read_attributes, with_attributes
from cxr_curriculum.data.catalogue import Catalogue, among, excluded, split_by_patient
from cxr_curriculum.data.imaging.dicom_tags import FileMetadata
from cxr_curriculum.data.layouts.folder_files import FileTree
from cxr_curriculum.data.layouts.folder_joins import join_images
from cxr_curriculum.data.layouts.folder_sheet import IDS, find_sheet, read_rows
from cxr_curriculum.data.layouts.folder_studies import merge_studies, unwanted_studies
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)

_HEADER_SCHEMA = {
    "accession": pl.String(),
    "patient_id": pl.String(),
    "taken": pl.Datetime("us"),
    "header_view": pl.String(),
    "is_original": pl.Boolean(),
    "is_capture": pl.Boolean(),
    "fault": pl.String(),
    "other_part": pl.String(),
}


def read_catalogue(root: Path, settings: FolderSettings) -> Catalogue:
    sheet = find_sheet(root, settings, "reports")
    rows, keyless = read_rows(sheet, settings)
    tree = FileTree(root, without=[root / path for path in settings.files().values()])
    tree.check_has_images()
    catalogue = catalogue_of(rows, keyless, tree, sheet, settings)
    for reason, count in catalogue.exclusions.group_by("reason", maintain_order=True).len().iter_rows():
        log.warning("Left out, and listed in exclusions.csv: %d × %s.", count, reason)
    files = map(tree.describe, catalogue.images["path"])
    headers = pl.DataFrame([(file.sex, file.age, file.site) for file in files], ["sex", "age", "site"], orient="row")
    return with_attributes(
        catalogue,
        read_attributes(rows.filter(among(catalogue.studies["study_id"])), sheet, settings.attributes),
        read_attributes(catalogue.images.hstack(headers), "DICOM headers").drop(settings.attributes, strict=False),
    )


def catalogue_of(
    rows: pl.DataFrame, keyless: pl.DataFrame, tree: FileTree, sheet: Path, settings: FolderSettings
) -> Catalogue:
    """Joins the rows that `read_rows` gives to the files of `tree`. `sheet` is only named in messages."""
    root = tree.root
    images, unused = join_images(rows, tree, sheet, settings)
    images = _with_headers(images, tree, settings)

    patients_in_sheet = bool(rows["patient_id"].count())
    unwanted = unwanted_studies(pl.concat([rows.select(IDS), images.select(IDS)]), root, settings)
    rows, images = (table.filter(~among(unwanted)) for table in (rows, images))
    if rows.is_empty():
        raise UserError(f"`exclude` leaves none of the studies in {sheet}. It should name those to leave out.")
    studies = merge_studies(rows, sheet, settings)

    studies, imageless = _keep(studies, among(images["study_id"]), "no image matches")
    if studies.is_empty():
        raise UserError(f"{sheet}: none of its studies has an image under {root}. Check `root` and `exclude`.")
    images, others = _radiographs(images, root, settings)
    studies, blank = _keep(studies, among(images["study_id"]), "study has no radiograph")
    images, elsewhere = _chest_images(images, root)
    studies, chestless = _keep(studies, among(images["study_id"]), "study has no image of the chest")
    if not patients_in_sheet:
        studies = _with_patients_from_headers(studies, images)
    if settings.test_only:
        studies = studies.with_columns(pl.col("patient_id").fill_null(pl.col("study_id")))
    studies, anonymous = _keep(studies, pl.col("patient_id").is_not_null(), "no single patient id")
    if studies.is_empty():
        raise UserError(
            f"{sheet}: no study has a patient id, in the file or as the only one in its DICOM headers, so none can be "
            "split by patient. Set `columns.patient_id` (to the study's column if no patient comes twice), or set "
            "`test_only`."
        )

    listed = excluded(unwanted, "listed under `exclude`")
    exclusions = pl.concat([keyless, listed, imageless, others, blank, elsewhere, chestless, anonymous, unused])
    studies = _with_splits(_with_times_from_headers(studies, images), sheet, settings)
    return Catalogue.of(studies, images, exclusions=exclusions)


def _keep(studies: pl.DataFrame, condition: pl.Expr, reason: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    return studies.filter(condition), excluded(studies.filter(~condition)["study_id"], reason)


def _with_headers(images: pl.DataFrame, tree: FileTree, settings: FolderSettings) -> pl.DataFrame:
    described = [
        (
            file.accession,
            file.patient_id,
            file.taken,
            file.view,
            file.is_original,
            file.is_capture,
            _fault(file, settings),
            file.other_part if settings.chest_only else None,
        )
        for file in map(tree.describe, images["path"])
    ]
    return images.hstack(pl.DataFrame(described, _HEADER_SCHEMA, orient="row"))


def _fault(file: FileMetadata, settings: FolderSettings) -> str | None:
    if file.fault or not file.modality or file.modality in map(str.upper, settings.modalities):
        return file.fault
    # A faulty header may hold anything there, and reasons are logged.
    return f"modality {file.modality}" if re.fullmatch(r"[A-Z]{2,3}", file.modality) else "another modality"


def _radiographs(images: pl.DataFrame, root: Path, settings: FolderSettings) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The images to train on, and exclusions for the others."""
    if not settings.radiographs_only:
        return images, excluded([], "")
    # Whole collections are stored as secondary captures, so one is suspect only where it adds no view to originals.
    original = pl.col("is_original") & pl.col("fault").is_null()
    view = pl.coalesce("view", "header_view")
    adds_view = view.is_not_null() & ~original.any().over("study_id", view)
    spare = pl.col("is_capture") & original.any().over("study_id") & ~adds_view
    images = images.with_columns(
        pl.coalesce("fault", pl.when(spare).then(pl.lit("secondary capture beside originals")))
    )
    others = images.drop_nulls("fault")
    if len(others) == len(images):
        raise UserError(
            f"No image under {root} is a radiograph to train on: {'; '.join(others['fault'].unique().sort())}. "
            "Export the radiographs as they are shown, add their modality to `modalities`, or set "
            "`radiographs_only: false`."
        )
    kept = images.filter(pl.col("fault").is_null()).with_columns(may_be_page=~pl.col("is_original"))
    return kept, others.select(id="image_id", reason="not a radiograph: " + pl.col("fault"))


def _chest_images(images: pl.DataFrame, root: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The images whose header names no part far from the chest, and exclusions for the others."""
    others = images.drop_nulls("other_part").select(id="image_id", reason="other_part")
    if len(others) == len(images):
        raise UserError(
            f"Every image under {root} is left out: {'; '.join(others['reason'].unique().sort())}. If the headers "
            "are wrong, set `chest_only: false` for a dataset, or add --any-body-part to a prediction."
        )
    return images.filter(pl.col("other_part").is_null()), others


def _with_patients_from_headers(studies: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """Takes each study's patient id from its DICOM headers. A study whose images name two patients gets none."""
    patients = images.select("study_id", "patient_id").drop_nulls().unique().filter(pl.col("study_id").is_unique())
    return studies.drop("patient_id").join(patients, on="study_id", how="left", maintain_order="left")


def _with_times_from_headers(studies: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """Fills in `study_time` from the DICOM headers. Where the sheet gives only the day, a header adds the hour."""
    studies = studies.join(images.group_by("study_id").agg(pl.min("taken")), "study_id", "left", maintain_order="left")
    refined = pl.when(pl.col("taken").dt.truncate("1d") == pl.col("study_time")).then("taken")
    return studies.with_columns(study_time=pl.coalesce(refined, "study_time", "taken"))


def _with_splits(studies: pl.DataFrame, sheet: Path, settings: FolderSettings) -> pl.DataFrame:
    if settings.test_only:
        return studies.with_columns(split=pl.lit("test"))
    if not studies["split"].count():
        if name := settings.columns.given().get("split"):
            raise UserError(f"{sheet}: the column {name} is empty. Fill it in, or remove `columns.split`.")
        shares = settings.val_share, settings.test_share
        return studies.with_columns(split=split_by_patient(studies["patient_id"], settings.split_seed, *shares))
    firsts = studies.sort("line").unique(["patient_id", "split"], keep="first", maintain_order=True)
    if len(crossing := firsts.filter(pl.col("patient_id").is_duplicated())):
        first, second, *_ = crossing.filter(patient_id=crossing["patient_id"][0]).iter_rows(named=True)
        raise UserError(
            f"{sheet}, lines {first['line']} and {second['line']}: Patient {first['patient_id']!r} is in both "
            f"{first['split']} and {second['split']} (patients in several splits: {crossing['patient_id'].n_unique()}),"
            " which would inflate the test scores. Put all of a patient's studies in one split, or set `columns.split`"
            " to null for a random split by patient."
        )
    return studies
