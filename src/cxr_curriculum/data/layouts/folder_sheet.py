"""The sheet of a `folder` dataset, read through the user's column mapping."""

import hashlib
import logging
import posixpath
import unicodedata
from pathlib import Path

import polars as pl

from cxr_curriculum.data.attributes import PREFIX
from cxr_curriculum.data.catalogue import excluded
from cxr_curriculum.data.reading.sheets import MissingColumn, column_key, read_sheet
from cxr_curriculum.data.settings import FolderColumns, FolderSettings
from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)

IDS = ("accession", "study_id", "patient_id")
NEEDED = (("path", "accession"), ("report", "findings", "impression"))  # one of each
SHEET_SUFFIXES = (".csv", ".tsv", ".gz", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LINE = "\0line"  # no column of the user's is called this


def plain_path(path: str) -> str:
    """One spelling for a path, whether Windows, macOS or Linux wrote it."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def as_number(identifier: str) -> str:
    """What is left of an id after a spreadsheet has taken it for a number."""
    return identifier.removesuffix(".0").lstrip("0").casefold()


def find_sheet(root: Path, settings: FolderSettings, setting: str) -> Path:
    path = root / settings.files()[setting]
    if path.is_file():
        return path
    # Only an ending is quoted, since a file may be named after a patient.
    twins = [suffix for suffix in SHEET_SUFFIXES if path.name and path.with_suffix(suffix).is_file()]
    hint = f" Is it {path.with_suffix(twins[0]).name}?" if twins else ""
    raise UserError(
        f"{path} {'is a folder' if path.is_dir() else 'does not exist'}.{hint} "
        f"Set `{setting}` to your CSV file or workbook, inside the root or by its absolute path."
    )


def read_rows(path: Path, settings: FolderSettings, reported: bool = True) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows, with `line`, all of `FolderColumns` and the `attributes`, and exclusions for those without a study."""
    rows = _read_columns(path, settings, reported)
    check_ids(rows, path)
    _warn_of_patients_spelt_twice(rows["patient_id"], path)
    rows = rows.with_columns(path=pl.Series([name and plain_path(name) for name in rows["path"]], dtype=pl.String))
    # An id that is empty in a column of the user's choice is a fault; in any other, the next kind of id stands in.
    given = settings.columns.given()
    if not given.get("study_id"):
        last = None if given.get("accession") else _opaque_ids(rows["path"])
        rows = rows.with_columns(study_id=pl.coalesce(_shared("study_id", "accession"), "accession", last))

    key = "accession" if joins_by_accession(rows, settings.columns) else "path"
    # A further row of a study, such as its addendum, need name no image.
    keyed = pl.col("study_id").is_not_null() & pl.col(key).is_not_null().any().over("study_id")
    keyless = excluded((f"line {line}" for line in rows.filter(~keyed)["line"]), f"row has no {key} or no study id")
    if len(keyless) == len(rows):
        role = "study_id" if rows[key].count() else key
        raise UserError(
            f"{path} has no row with a value under {getattr(settings.columns, key)} and a study id. "
            f"Fill them in, or set `columns.{role}` to another column."
        )
    return rows.filter(keyed), keyless


def joins_by_accession(rows: pl.DataFrame, columns: FolderColumns) -> bool:
    """Whether rows find their images by accession number and not by path. A column that the user names decides."""
    given = columns.given()
    if given.get("path") or given.get("accession"):
        return not given.get("path")
    return not rows["path"].count() and bool(rows["accession"].count())


def check_ids(rows: pl.DataFrame, path: Path) -> None:
    """Refuses ids that a spreadsheet has rounded to the like of 1.23E+15, which would merge patients or studies."""
    for role in (role for role in IDS if role in rows):
        if len(rounded := rows.filter(pl.col(role).str.contains(r"^\d([.,]\d+)?[Ee]\+\d+$"))):
            raise UserError(
                f"{path}, line {rounded['line'][0]}: a spreadsheet has rounded `{role}` to {rounded[role][0]}. "
                "Export the file again with that column formatted as text."
            )


def first_clash(rows: pl.DataFrame, key: str, field: str) -> str | None:
    """Names the first two lines that have the same `key` and different values of `field`, as in "lines 2 and 5"."""
    values = rows.drop_nulls(field).unique([key, field], keep="first", maintain_order=True)
    clashing = values.filter(pl.col(key).is_duplicated())
    lines = clashing.filter(pl.col(key) == pl.first(key))["line"]
    return f"lines {lines[0]} and {lines[1]}" if len(lines) else None


def _read_columns(path: Path, settings: FolderSettings, reported: bool) -> pl.DataFrame:
    named = {role: name for role, name in settings.columns.given().items() if name}
    standard, own = _standard_roles(settings), settings.attributes if reported else ()
    required: list[str | tuple[str, ...]] = list(dict.fromkeys([*named.values(), *own]))
    for roles in NEEDED if reported else NEEDED[:1]:
        if named.keys().isdisjoint(roles):
            required.append(tuple(role for role in roles if role in standard) or roles)
    try:
        sheet = read_sheet(path, required, standard, settings.encoding, _LINE)
    except MissingColumn as error:
        if not error.missing:
            raise
        keys = dict.fromkeys(own, "one of `attributes`") | {name: f"`columns.{role}`" for role, name in named.items()}
        choices = (" or ".join(keys.get(name, f"`columns.{name}`") for name in names) for names in error.missing)
        raise UserError(f"{error.cause} Give the sheet's own name for it as {', and as '.join(choices)}.") from None
    if sheet.is_empty():
        raise UserError(f"{path} has no rows below its header. Set `reports` to the sheet that holds the reports.")

    used = named | {role: role for role in standard if sheet[role].count()}
    if reported and not any(sheet[used[role]].count() for role in NEEDED[1] if role in used):
        raise UserError(f"{path}: no row has a report. Set `columns.report` to the column that holds the text.")
    # What the user did not ask for by name is shown on the screen too.
    log.log(
        logging.INFO if used == named else logging.WARNING,
        "%s: reading the columns %s. `columns: {NAME: null}` ignores one.",
        path,
        ", ".join(role if name == role else f"{name} (as {role})" for role, name in used.items()),
    )
    columns = (pl.col(used[role]) if role in used else pl.lit(None, pl.String) for role in FolderColumns.model_fields)
    rows = sheet.select(**dict(zip(FolderColumns.model_fields, columns, strict=True)), line=pl.col(_LINE))
    return rows.with_columns(sheet[name].alias(PREFIX + name) for name in own)


def _standard_roles(settings: FolderSettings) -> list[str]:
    """The columns to read under their standard name. One given another role is not, unless both roles are ids."""
    given = settings.columns.given()
    taken = {column_key(name): role for role, name in given.items() if name}
    return [
        role
        for role in FolderColumns.model_fields
        if role not in given
        and (column_key(role) not in taken or {role, taken[column_key(role)]} <= set(IDS))
        and not (role == "split" and settings.test_only)
    ]


def _shared(column: str, key: str) -> pl.Expr:
    """An empty cell takes the value that other rows with its key agree on."""
    values = pl.col(column).drop_nulls()
    agreed = pl.when(pl.col(key).is_not_null() & (values.n_unique() == 1).over(key)).then(values.first().over(key))
    return pl.coalesce(column, agreed)


def _opaque_ids(paths: pl.Series) -> pl.Series:
    """A hash of each path, as its study's id. Ids go into logs, where a path with a patient's name must not."""
    return pl.Series([path and hashlib.sha256(path.encode()).hexdigest()[:16] for path in paths], dtype=pl.String)


def _warn_of_patients_spelt_twice(patients: pl.Series, path: Path) -> None:
    spellings: dict[str, str] = {}
    for patient in patients.drop_nulls().unique(maintain_order=True):
        if (other := spellings.setdefault(as_number(patient), patient)) != patient:
            message = "%s: %s and %s count as two patients. If they are one, spell them alike, or splits will leak."
            log.warning(message, path, other, patient)
            break
