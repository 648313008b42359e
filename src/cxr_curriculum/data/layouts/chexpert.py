"""CheXpert (Irvin et al., 2019): labelled images without reports, on which the encoder is fine-tuned."""

import re
from pathlib import Path

import polars as pl

from cxr_curriculum.data.attributes import read_attributes, with_attributes
from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.layouts.chexpert_files import Download, listed_images, parse_labels
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.reading.sheets import read_sheet
from cxr_curriculum.data.settings import ChexpertSettings
from cxr_curriculum.errors import UserError

_BATCH = re.compile(r"(?i)batch[ _-]?(\d)")
TRAINING_BATCHES = (2, 3, 4)


def read_catalogue(root: Path, settings: ChexpertSettings) -> Catalogue:
    download = Download(root)
    release = _release(download)
    parts = [
        _read_part(release / name, split, settings.encoding)
        for name, split in (("train.csv", "train"), ("valid.csv", "val"))
    ]
    rows, labels, attributes = (pl.concat(tables) for tables in zip(*parts, strict=True))
    paths = (f"{release.relative_to(root).as_posix()}/" + rows["listed_path"]).str.strip_prefix("./")
    if not (release / "train").is_dir():
        found = download.image_paths(rows, ".jpg")
        if found.has_nulls() and any(_BATCH.search(folder.name) for folder in download.folders):
            _check_batches(download)
        paths = found.fill_null(paths)  # what is nowhere is counted as lost later
    images = rows.with_columns(path=paths)
    studies = rows.select("study_id", "patient_id", "split").unique(maintain_order=True)
    return with_attributes(Catalogue.of(studies, images, labels), attributes)


def _release(download: Download) -> Path:
    """The folder with the tables: the root, the folder that an archive unpacked to, or that of the first batch."""
    root, found = download.root, [path.parent for path in download.files("train.csv")]
    if not found:
        download.check_unpacked()
        raise UserError(
            f"{root} holds no train.csv. Point `root` at CheXpert's folder, such as CheXpert-v1.0-small "
            "or the one that holds `CheXpert-v1.0 batch 1 (validate & csv)`."
        )
    if len(found) > 1 and len(found[0].parts) == len(found[1].parts):
        raise UserError(f"{root} holds both {found[0].name} and {found[1].name}. Point `root` at one of them.")
    return found[0]


def _check_batches(download: Download) -> None:
    """Refuses a download that lacks a batch, hours before the decoder would miss its images."""
    places = [folder.relative_to(download.root).as_posix() for folder in download.patients]
    present = {int(number) for place in places for number in _BATCH.findall(place)}
    if absent := [f"`CheXpert-v1.0 batch {n} (train {n - 1})`" for n in TRAINING_BATCHES if n not in present]:
        raise UserError(
            f"{download.root} has no images of {', '.join(absent)}. Download and unpack all four batches, "
            "and point `root` at the folder that holds them."
        )


def _read_part(path: Path, split: str, encoding: str) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The images of one CSV file, and the labels and attributes of their studies."""
    sheet = read_sheet(path, ["Path", "Frontal/Lateral", "AP/PA", *OBSERVATIONS], ["sex", "age"], encoding, "line")
    sheet = listed_images(sheet, path, "Path", "Frontal/Lateral", "AP/PA").with_columns(split=pl.lit(split))
    sheet = sheet.sort("image_id")  # the order of the rows must not reach training
    return sheet.drop(OBSERVATIONS), parse_labels(sheet, path), read_attributes(sheet, path)
