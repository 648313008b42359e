"""MIMIC-CXR (Johnson et al., 2019), as JPEG or DICOM, with its official split, views and labels."""

import logging
from pathlib import Path

import polars as pl

from cxr_curriculum.data.attributes import read_attributes, with_attributes
from cxr_curriculum.data.catalogue import Catalogue, excluded
from cxr_curriculum.data.layouts.chexpert_files import parse_labels
from cxr_curriculum.data.layouts.mimic_cxr_files import Downloads, read_reports
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.reading.sheets import as_numbers, read_sheet, refuse_rows
from cxr_curriculum.data.settings import MimicSettings
from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)

SUFFIXES = {"jpeg": ".jpg", "dicom": ".dcm"}
SPLIT_NAMES = {"train": "train", "validate": "val", "test": "test"}
FORMS = {
    "dicom_id": (r"^[\w-]+$", "an image's file name without its extension"),
    "study_id": (r"^\d+$", "a whole number"),
    "subject_id": (r"^\d\d+$", "a whole number"),
    "split": (f"(?i)^({'|'.join(SPLIT_NAMES)})$", "train, validate or test"),
}


def read_catalogue(root: Path, settings: MimicSettings) -> Catalogue:
    downloads = Downloads([root, *settings.other_paths()])
    listed = _listed_images(downloads.needed_table("split"), settings.encoding)
    rows = _subset(listed, settings.subset)
    suffix, folders = _image_folders(downloads, settings.images)
    _check_groups(rows, folders, suffix, downloads)
    images = _with_metadata(rows, downloads, suffix, settings.encoding)
    images = images.with_columns(path=_image_paths(rows, folders, suffix, root))

    studies = images.group_by("study_id", "patient_id", "split", "stem", maintain_order=True).agg(pl.min("study_time"))
    studies = studies.with_columns(read_reports(downloads, studies["stem"] + ".txt", settings.encoding))
    # A download that was cut off leaves empty files as well as absent ones.
    has_report = pl.col("report").str.contains(r"\S").fill_null(False)
    lacking, studies = studies.filter(~has_report), studies.filter(has_report)
    if len(lacking):
        log.warning(
            "%d of %d report files are missing or empty, the first being files/%s.txt. exclusions.csv lists them.",
            *(len(lacking), len(lacking) + len(studies), lacking["stem"][0]),
        )
    outside = listed.join(rows, on="study_id", how="anti", maintain_order="left")["study_id"]
    exclusions = [
        excluded(lacking["study_id"], "report file is missing or empty"),
        excluded(outside.unique(maintain_order=True), "outside the subset"),
    ]
    catalogue = Catalogue.of(studies, images, _labels(downloads, studies, settings.encoding), pl.concat(exclusions))
    if patients := downloads.file("patients.csv.gz", "patients.csv"):
        return with_attributes(catalogue, _sex_and_age(patients, studies, settings.encoding))
    return catalogue


def _sex_and_age(path: Path, studies: pl.DataFrame, encoding: str) -> pl.DataFrame:
    """From MIMIC-IV, which gives each patient's age in one year of the calendar that the studies are shifted to."""
    sheet = read_sheet(path, [], ["subject_id", "gender", "anchor_age", "anchor_year"], encoding, "line")
    if not sheet["subject_id"].count():
        log.warning("%s has no column subject_id, so it is not MIMIC-IV's table of patients, and is not read.", path)
    anchor_age, anchor_year = (as_numbers(sheet[name]) for name in ("anchor_age", "anchor_year"))
    patients = sheet.select("line", patient_id=pl.col("subject_id").str.strip_suffix(".0"), sex="gender")
    rows = studies.join(patients.with_columns(born=anchor_year - anchor_age), "patient_id", maintain_order="left")
    return read_attributes(rows.with_columns(age=pl.col("study_time").dt.year() - pl.col("born")), path)


def _read_table(path: Path, columns: list[str], encoding: str, optional: tuple[str, ...] = ()) -> pl.DataFrame:
    """Reads one of the release's tables. An id in another form is refused, as its row would be lost unnoticed."""
    sheet = read_sheet(path, columns, optional, encoding=encoding, line_column="line")
    if sheet.is_empty():
        raise UserError(f"{path} has no rows below its header. Download it again.")
    sheet = sheet.with_columns(pl.col("^(study|subject)_id$").str.strip_suffix(".0"))
    for name in (name for name in columns if name in FORMS):
        pattern, form = FORMS[name]
        is_wrong = ~pl.col(name).str.contains(pattern).fill_null(False)
        refuse_rows(sheet, is_wrong, path, f"{name} must be {form}. Use the file as downloaded.")
    return sheet


def _listed_images(path: Path, encoding: str) -> pl.DataFrame:
    """One row an image. `stem` is its study's place under files/, such as p10/p10000032/s50414267."""
    sheet = _read_table(path, ["dicom_id", "study_id", "subject_id", "split"], encoding)
    sheet = sheet.sort("subject_id", "study_id", "dicom_id")  # the order of the rows must not reach training
    group = "p" + pl.col("subject_id").str.head(2)
    return sheet.select(
        "study_id",
        pl.col("split").str.to_lowercase().replace_strict(SPLIT_NAMES),
        image_id="dicom_id",
        patient_id="subject_id",
        group=group,
        stem=pl.format("{}/p{}/s{}", group, "subject_id", "study_id"),
    )


def _subset(listed: pl.DataFrame, prefixes: tuple[str, ...]) -> pl.DataFrame:
    matches = {prefix: pl.col("patient_id").str.starts_with(prefix.removeprefix("p")) for prefix in prefixes}
    for prefix, match in matches.items():
        if not listed.select(match.any()).item():
            raise UserError(f"`subset`: no patient's folder starts with {prefix}. Try p10, or p100 for fewer.")
    return listed.filter(pl.any_horizontal(matches.values())) if matches else listed


def _image_folders(downloads: Downloads, kind: str) -> tuple[str, dict[str, list[Path]]]:
    suffixes = list(SUFFIXES.values()) if kind == "auto" else [SUFFIXES[kind]]
    for suffix in suffixes:
        if folders := downloads.holding(f"s*/*{suffix}"):
            return suffix, folders
    raise UserError(
        f"There are no {' or '.join(suffixes)} images in folders like files/p10/p10000032/s50414267/ under {downloads}."
        " The .jpg files come with MIMIC-CXR-JPG and the .dcm files with MIMIC-CXR: check `root` and `images`."
    )


def _check_groups(rows: pl.DataFrame, folders: dict[str, list[Path]], suffix: str, downloads: Downloads) -> None:
    """Refuses a download that lacks whole folders such as p10, hours before the decoder would miss their images."""
    counts = dict(rows.group_by("group").len().sort("group").iter_rows())
    if missing := [f"files/{group} ({count:,} images)" for group, count in counts.items() if group not in folders]:
        raise UserError(
            f"The download under {downloads} is partial: it has no {suffix} files in {', '.join(missing)}. "
            f"Download them, or use what is there with `subset: [{', '.join(sorted(folders))}]`."
        )


def _image_paths(rows: pl.DataFrame, folders: dict[str, list[Path]], suffix: str, root: Path) -> pl.Series:
    """Each image's path, relative to the root where it can be, so that the download may move."""
    above = {}
    for group, (folder, *copies) in folders.items():
        if copies:
            log.warning("The images of %s are in more than one place. Reading those in %s.", group, folder)
        inside = folder.is_relative_to(root)
        above[group] = (folder.relative_to(root) if inside else folder.absolute()).parent.as_posix()
    path = pl.format("{}/{}/{}{}", pl.col("group").replace_strict(above), "stem", "image_id", pl.lit(suffix))
    return rows.select(path.str.strip_prefix("./")).to_series()


def _with_metadata(rows: pl.DataFrame, downloads: Downloads, suffix: str, encoding: str) -> pl.DataFrame:
    """Each image's view, and the time of its study."""
    if suffix == SUFFIXES["dicom"] and not downloads.table("metadata"):
        return rows.with_columns(study_time=pl.lit(None, pl.Datetime("us")))  # the headers give the views
    path = downloads.needed_table("metadata")
    sheet = _read_table(path, ["dicom_id", "ViewPosition"], encoding, ("StudyDate", "StudyTime"))
    known = sheet.select(image_id="dicom_id", view="ViewPosition", study_time=_study_times(sheet, path))
    if absent := len(rows.join(known, on="image_id", how="anti")):
        log.warning("%s lacks %d of the images in the split file, so it gives them no view.", path, absent)
    return rows.join(known.unique(), on="image_id", how="left", maintain_order="left")


def _study_times(sheet: pl.DataFrame, path: Path) -> pl.Series:
    """Each row's time, from DICOM's date and time saved as numbers: 00:05:23.5 has become 523.5."""
    day = pl.col("StudyDate").str.replace(r"[.,]0+$", "").str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    clock = pl.col("StudyTime").fill_null("0").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    clock = pl.when(clock.is_between(0, 240_000)).then(clock)
    seconds = clock // 10_000 * 3600 + clock // 100 % 100 * 60 + clock % 100
    times = sheet.select(day + pl.duration(milliseconds=(1000 * seconds).round().cast(pl.Int64))).to_series()
    fault = "StudyDate and StudyTime must be like 21500131 and 134501.5. Use the file as downloaded."
    refuse_rows(sheet, times.is_null() & sheet["StudyDate"].is_not_null(), path, fault)
    return times


def _labels(downloads: Downloads, studies: pl.DataFrame, encoding: str) -> pl.DataFrame | None:
    if not (path := downloads.table("chexpert")):
        log.warning("No mimic-cxr-2.0.0-chexpert.csv.gz under %s: the labeller will label every study.", downloads)
        return None
    labels = parse_labels(_read_table(path, ["study_id", *OBSERVATIONS], encoding), path)
    return studies.select("study_id").join(labels, on="study_id", maintain_order="left")
