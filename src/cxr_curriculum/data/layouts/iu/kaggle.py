"""Kaggle's IU X-Ray: one CSV file of reports, and one of images with their views."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.data.imaging.views import FRONTAL_VIEWS, LATERAL_VIEWS, view_code
from cxr_curriculum.data.layouts.iu.records import Record, image_id, mesh_codes, study_id
from cxr_curriculum.data.reading.sheets import read_sheet
from cxr_curriculum.data.reading.tree import File, read_files
from cxr_curriculum.errors import UserError

REPORTS, PROJECTIONS = "indiana_reports.csv", "indiana_projections.csv"


def read_reports(root: Path, file: File, encoding: str) -> dict[str, Record]:
    records = {}
    for place, uid, row in _rows(root, file, ["findings", "impression"], ["indication", "MeSH"], encoding):
        if uid in records:
            raise UserError(f"{place}: the uid {uid} is listed more than once. Give each report one row.")
        codes = mesh_codes((row["MeSH"] or "").split(";"))
        records[uid] = Record(row["findings"], row["impression"], row["indication"], codes)
    return records


def read_projections(root: Path, file: File, encoding: str) -> dict[str, dict[str, str | None]]:
    """Each study's images with their views. Frontals come first, as in the published file, whatever the rows' order."""
    views: dict[str, dict[str, str | None]] = {}
    for place, uid, row in _rows(root, file, ["filename", "projection"], [], encoding):
        name, view = row["filename"], view_code(row["projection"])
        if name is None:
            raise UserError(f"{place}: `filename` is empty. Fill it in, or remove the row.")
        if view not in (None, *FRONTAL_VIEWS, *LATERAL_VIEWS):
            raise UserError(f"{place}: `projection` is not a view. Write Frontal or Lateral, or leave it empty.")
        if views.setdefault(uid, {}).setdefault(image_id(name), view) != view:
            raise UserError(f"{place}: {name} has another projection further up. Remove one of the rows.")
    return {
        uid: dict(sorted(images.items(), key=lambda image: (image[1] not in FRONTAL_VIEWS, image[0])))
        for uid, images in views.items()
    }


def _rows(
    root: Path, file: File, required: Sequence[str], optional: Sequence[str], encoding: str
) -> Iterator[tuple[str, str, dict[str, str | None]]]:
    """Each row's place, for messages, its uid and its cells."""
    shown = file.shown(root)
    if (sheet := _read(root, file, ["uid", *required], optional, encoding)).is_empty():
        raise UserError(f"{shown} has no rows below its header. Download it again.")
    for row in sheet.iter_rows(named=True):
        place = f"{shown}, line {row['line']}"
        # Spreadsheets pad whole numbers, or give them a decimal point.
        if not (number := re.fullmatch(r"(\d{1,9})(\.0+)?", study_id(row["uid"] or ""))):
            raise UserError(f"{place}: `uid` is not a whole number in digits. Correct it, or remove the row.")
        yield place, str(int(number[1])), row


def _read(root: Path, file: File, required: Sequence[str], optional: Sequence[str], encoding: str) -> pl.DataFrame:
    if file.member is None:
        return read_sheet(root / file.path, required, optional, encoding, line_column="line")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "sheet.csv"
        copy.write_bytes(dict(read_files(root, [file]))[file])
        try:
            return read_sheet(copy, required, optional, encoding, line_column="line")
        except UserError as error:
            raise UserError(str(error).replace(str(copy), file.shown(root))) from None
