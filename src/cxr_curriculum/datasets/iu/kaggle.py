"""Kaggle's IU X-Ray: one CSV file of reports, and one of images with their views."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.datasets.iu.records import Record, image_id, mesh_tags, study_id
from cxr_curriculum.datasets.tree import File, read_files
from cxr_curriculum.errors import UserError
from cxr_curriculum.sheets import read_sheet

REPORTS, PROJECTIONS = "indiana_reports.csv", "indiana_projections.csv"


def read_reports(root: Path, file: File, encoding: str) -> dict[str, Record]:
    sheet = _read(root, file, ["uid", "findings", "impression"], ["indication", "MeSH"], encoding)
    records = {}
    for row in sheet.iter_rows(named=True):
        if row["uid"] is None:
            raise UserError(f"{file.shown(root)} has a report with no `uid`. Fill it in, or remove the row.")
        if (uid := study_id(row["uid"])) in records:
            raise UserError(f"{file.shown(root)} lists the uid {uid} more than once. Give each report one row.")
        tags = mesh_tags((row.get("MeSH") or "").split(";"))
        records[uid] = Record(row["findings"], row["impression"], row.get("indication"), tags)
    return records


def read_projections(root: Path, file: File, encoding: str) -> dict[str, dict[str, str | None]]:
    """By study, the view of each image."""
    sheet = _read(root, file, ["uid", "filename", "projection"], [], encoding)
    views: dict[str, dict[str, str | None]] = {}
    for uid, name, view in sheet.select("uid", "filename", "projection").iter_rows():
        if uid is None or name is None:
            raise UserError(f"{file.shown(root)} has a row with no `uid` or `filename`. Fill it in, or remove it.")
        if views.setdefault(study_id(uid), {}).setdefault(image_id(name), view) != view:
            raise UserError(f"{file.shown(root)} gives {name} two different projections. Remove one.")
    return views


def _read(root: Path, file: File, required: Sequence[str], optional: Sequence[str], encoding: str) -> pl.DataFrame:
    if file.member is None:
        return read_sheet(root / file.path, required, optional, encoding)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "sheet.csv"
        copy.write_bytes(dict(read_files(root, [file]))[file])
        try:
            return read_sheet(copy, required, optional, encoding)
        except UserError as error:
            raise UserError(str(error).replace(str(copy), file.shown(root))) from None
