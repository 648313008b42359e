"""CheXpert Plus (Chambon et al., 2024): CheXpert's studies with their reports, as PNG or DICOM."""

from pathlib import Path

import polars as pl

from cxr_curriculum.data.attributes import PREFIX, read_attributes, with_attributes
from cxr_curriculum.data.catalogue import Catalogue, among, excluded, split_by_patient
from cxr_curriculum.data.layouts.chexpert_files import Download, listed_images
from cxr_curriculum.data.reading.sheets import read_sheet, refuse_rows
from cxr_curriculum.data.settings import ChexpertPlusSettings
from cxr_curriculum.errors import UserError

TABLE = "df_chexpert_plus_240401.csv"
SUFFIXES = {"png": ".png", "dicom": ".dcm", "jpeg": ".jpg"}
IMAGE_COLUMNS = ("path_to_image", "frontal_lateral", "ap_pa")
HISTORIES = ("section_clinical_history", "section_history")
ORDER = "patient_report_date_order"
FURTHER_ATTRIBUTES = ("race", "ethnicity", "insurance_type")
# Up to this share, absent patients are lost images like any other.
PARTIAL_ABOVE = 0.05


def read_catalogue(root: Path, settings: ChexpertPlusSettings) -> Catalogue:
    download = Download(root)
    if not (tables := download.files(TABLE, f"{TABLE}.gz")):
        raise UserError(f"There is no {TABLE} under {root}. Put it there, beside the folder PNG or DICOM.")
    suffix = _image_suffix(download, settings.images)
    rows = _read_rows(tables[0], settings.encoding)
    further = rows.rename({name: PREFIX + name for name in FURTHER_ATTRIBUTES})
    attributes = read_attributes(further, tables[0], FURTHER_ATTRIBUTES)
    # The split is made before anything is left out, so that a partial download has the same one.
    studies = _with_split(_studies(rows), settings)
    images = rows.select("image_id", "study_id", "view", "listed_path", path=download.image_paths(rows, suffix))
    absent = images.filter(pl.col("path").is_null())["study_id"].unique(maintain_order=True)
    if settings.partial:
        present = studies.filter(~among(absent))
        catalogue = Catalogue.of(present, images, exclusions=excluded(absent, "study was not downloaded"))
        return with_attributes(catalogue, attributes)
    if len(absent) > PARTIAL_ABOVE * len(studies):
        raise UserError(
            f"The download under {root} is partial: {len(absent):,} of {len(studies):,} studies have no {suffix} "
            f"files, the first being {absent[0]}. Download and unpack the rest, or use what is there with "
            "`partial: true`."
        )
    stated = pl.col("listed_path").str.replace(r"\.\w+$", suffix)
    return with_attributes(Catalogue.of(studies, images.with_columns(path=pl.coalesce("path", stated))), attributes)


def _image_suffix(download: Download, kind: str) -> str:
    suffixes = list(SUFFIXES.values()) if kind == "auto" else [SUFFIXES[kind]]
    if counts := {suffix: count for suffix in suffixes if (count := len(download.holding(suffix)))}:
        return max(counts, key=counts.__getitem__)
    download.check_unpacked()
    raise UserError(
        f"There are no {' or '.join(suffixes)} images in folders like train/patient00001/study1/ under "
        f"{download.root}. Check `root` and `images`."
    )


def _read_rows(path: Path, encoding: str) -> pl.DataFrame:
    columns = [*IMAGE_COLUMNS, ORDER, "section_findings", "section_impression", *HISTORIES, "split"]
    sheet = read_sheet(path, columns, ["sex", "age", *FURTHER_ATTRIBUTES], encoding, "line")
    if sheet.is_empty():
        raise UserError(f"{path} has no rows below its header. Download it again.")
    split, order = pl.col("split").str.to_lowercase(), pl.col(ORDER).str.replace(r"[.,]0+$", "")
    faults = {
        "split must be train or valid": ~split.is_in(["train", "valid"]).fill_null(False),
        f"{ORDER} must be a whole number": ~order.str.contains(r"^[0-9]{1,9}$"),
    }
    for fault, is_wrong in faults.items():
        refuse_rows(sheet, is_wrong, path, f"{fault}. Use the file as downloaded.")
    sheet = listed_images(sheet.with_columns(split, order.cast(pl.Int32)), path, *IMAGE_COLUMNS)
    return sheet.sort("image_id")


def _studies(rows: pl.DataFrame) -> pl.DataFrame:
    """One row a study, with its first image's report. The others repeat it with other stand-ins for names and dates."""
    history = pl.concat_str(HISTORIES, separator="\n\n", ignore_nulls=True)
    return rows.group_by("study_id", "patient_id", "split", maintain_order=True).agg(
        findings=pl.first("section_findings"),
        impression=pl.first("section_impression"),
        history=history.first(),
        study_order=pl.min(ORDER),
    )


def _with_split(studies: pl.DataFrame, settings: ChexpertPlusSettings) -> pl.DataFrame:
    """The published `valid` is the test split. Validation, of one patient at least, is drawn from `train`."""
    patients = studies.filter(split="train")["patient_id"].unique()
    share = max(settings.val_share, 1 / max(len(patients), 1))
    drawn = split_by_patient(patients, settings.split_seed, share, settings.test_share)
    split = pl.col("patient_id").replace_strict(patients, drawn, default=None, return_dtype=pl.String)
    return studies.with_columns(split=pl.when(pl.col("split") == "train").then(split).otherwise(pl.lit("test")))
