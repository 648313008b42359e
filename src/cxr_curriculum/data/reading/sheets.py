"""The one reader of users' CSV files and workbooks, as people and spreadsheets really save them."""

import csv
import difflib
import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

import polars as pl

from cxr_curriculum.data.reading.workbooks import is_workbook, visible_sheets
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import without_guards

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 100
MAX_LINE_CHARACTERS = 20_000_000
ROWS_A_CHUNK = 20_000  # Python's strings take several times the memory of a column


Wanted = Sequence[str | tuple[str, ...]]  # a tuple asks for at least one of its names
_Rows = Iterator[tuple[int, list[str]]]  # each with the line on which it starts


@dataclass(frozen=True)
class _Header:
    line: int
    cells: list[str]
    separator: str | None = None  # None in a workbook

    def missing(self, required: Wanted) -> list[tuple[str, ...]]:
        keys = set(map(column_key, self.cells))
        return [names for names in _choices(required) if keys.isdisjoint(map(column_key, names))]


class MissingColumn(UserError):
    """No row of a sheet holds all the required columns. `missing` has, for each that is absent, its possible names."""

    def __init__(self, cause: str, remedy: str = "", missing: Sequence[tuple[str, ...]] = ()) -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause, self.missing = cause, missing


def read_sheet(
    path: Path,
    required: Wanted,
    optional: Sequence[str] = (),
    encoding: str = "utf-8-sig",
    line_column: str | None = None,
    keep_absent: bool = True,
    prose: bool = False,
) -> pl.DataFrame:
    """The columns asked for, as stripped strings under the names asked for. A `.gz` file is unpacked on the way.

    Empty cells are null, and so is all of an optional column that the file lacks. The header is the first row that
    holds all of `required`, whatever their case, spaces, hyphens and underscores. `line_column` names an extra column
    with each row's line in the file, for messages. No message quotes a cell below the header. Of a workbook, the one
    visible sheet with such a header is read. Without `keep_absent`, a column that the file lacks is left out.
    With `prose`, a CSV file of one column needs no quotes around a comma, and pandas's `""` is a row without text.
    """
    names = [*chain.from_iterable(_choices(required)), *optional]
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with explaining_errors(path, encoding):
        if is_workbook(path):
            header, rows = _sheet_with_header(path, required)
            return _table(_data_rows(rows, header, path), _positions(header, names, path, keep_absent), line_column)
        with _open(path, encoding) as file:
            lines = _lines(file, path)
            top = list(islice(lines, HEADER_WITHIN_LINES))
            header = _csv_header(top, required, path, encoding)
            lines = chain(top[header.line - 1 :], lines)
            if single := prose and len(header.cells) == 1:
                header, lines = replace(header, separator="\x1f"), (line if line.strip() else "\n" for line in lines)
            rows = _data_rows(_csv_rows(lines, header, path), header, path, keep_blank=single)
            return _table(rows, _positions(header, names, path, keep_absent), line_column)


def read_list(path: Path, encoding: str) -> list[tuple[int, str]] | None:
    """Each entry of a single column that has no header, with its line. None if there are several columns."""
    with explaining_errors(path, encoding):
        if is_workbook(path):
            rows = [row for _, cells in visible_sheets(path) for row in enumerate(cells, start=1)]
        else:
            with _open(path, encoding) as file:
                lines = enumerate(_lines(file, path), start=1)
                rows = [(number, _first_row([re.sub(f"[{SEPARATORS}]", ",", line)], ",")) for number, line in lines]
    entries = [(line, cell) for line, row in rows for cell in row if cell.strip()]
    if len(entries) > len(dict(entries)):
        return None
    table = without_guards(pl.DataFrame(entries, {"line": pl.Int64, "entry": pl.String}, orient="row"))
    return table.with_columns(_trimmed(pl.col("entry"))).rows()


def read_text(path: Path, encoding: str) -> str:
    with explaining_errors(path, encoding), _open(path, encoding, newline=None) as file:
        return file.read().removeprefix("\ufeff")


def refuse_rows(sheet: pl.DataFrame, faulty: pl.Expr | pl.Series, path: Path, message: str) -> None:
    """Raises a UserError that names the `line` of the first faulty row, if there is one."""
    if len(wrong := sheet.filter(faulty)):
        raise UserError(f"{path}, line {wrong['line'][0]}: {message}")


def as_numbers(cells: pl.Series) -> pl.Series:
    """Null where a cell is no number. Commas are decimal if no cell has a point and one cannot mark thousands."""
    cells = cells.str.normalize("NFKC").str.replace_all("−", "-")
    with_comma = cells.filter(cells.str.contains(",", literal=True))
    may_be_thousands = with_comma.str.contains(r"^[+-]?[1-9]\d{0,2}(,\d{3})+$").all()
    if not may_be_thousands and not cells.str.contains(".", literal=True).any():
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


@contextmanager
def explaining_errors(path: Path, encoding: str) -> Iterator[None]:
    """Turns a failure to open, unpack or decode the file into a UserError."""
    try:
        yield
    except UnicodeError as error:
        raise UserError(_encoding_message(path, encoding, error)) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path} is not a whole gzip file. Download or pack it again.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror or 'no such file'}. Check the path.") from None


def _open(path: Path, encoding: str, newline: str | None = "") -> IO[str]:
    try:
        return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=encoding, newline=newline)
    except LookupError:
        raise UserError(f"{path}: '{encoding}' is not an encoding. Try utf-8-sig, cp1252 or utf-16.") from None


def _lines(file: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), start=1):
        if len(line) == MAX_LINE_CHARACTERS:
            raise UserError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters. Is it a CSV file?")
        yield line.removeprefix("\ufeff")


def _encoding_message(path: Path, encoding: str, error: UnicodeError) -> str:
    # The decoder reads ahead in blocks, so its error does not know the line.
    with _open(path, "latin-1") as file:
        lines = enumerate((text.encode("latin-1") for text in file), start=1)
        line = next((at for at, raw in lines if raw.decode(encoding, "replace") != raw.decode(encoding, "ignore")), 1)
    return (
        f"{path}, line {line}: not {encoding} text ({getattr(error, 'reason', error)}). Save the file as UTF-8 "
        "('CSV UTF-8' in Excel), or set its `encoding`: cp1252 for Excel's plain CSV in western Europe, "
        "utf-16 for its 'Unicode text'."
    )


def column_key(name: str) -> str:
    """What two spellings of a column's name have in common."""
    return re.sub(r"[\s_\-\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def _choices(required: Wanted) -> list[tuple[str, ...]]:
    return [(names,) if isinstance(names, str) else names for names in required]


def _listed(required: Wanted) -> str:
    return ", ".join(" or ".join(names) for names in _choices(required))


def _sheet_with_header(path: Path, required: Wanted) -> tuple[_Header, _Rows]:
    found: dict[str, tuple[_Header, _Rows]] = {}
    others: list[_Header] = []
    for name, cells in visible_sheets(path):
        rows = enumerate(cells, start=1)
        for header in (_Header(line, row) for line, row in islice(rows, HEADER_WITHIN_LINES)):
            if not header.missing(required):
                found[name] = header, rows
                break
            others.append(header)
    if len(found) > 1:
        raise UserError(
            f"{path}: the sheets {' and '.join(map(repr, found))} each have the columns {_listed(required)}. "
            "Put all rows on one sheet, or hide the sheets that are not to be read."
        )
    if not found:
        raise _no_header(others, required, path, ", and that their sheet is not hidden")
    return found.popitem()[1]


def _csv_header(top: list[str], required: Wanted, path: Path, encoding: str) -> _Header:
    """The first line that has the required columns, when split by the separator that suits it best."""
    declared = re.match(r'"?sep=(.)', top[0], re.IGNORECASE) if top else None
    separators = declared[1] if declared and declared[1] != '"' else SEPARATORS
    others = []
    for start in range(bool(declared), len(top)):
        readings = (_Header(start + 1, _first_row(top[start:], separator), separator) for separator in separators)
        header = min(readings, key=lambda header: (len(header.missing(required)), -len(header.cells)))
        if header.cells and not header.missing(required):
            return header
        others.append(header)
    advice = f", that commas, semicolons, tabs or bars separate them, and that the file is {encoding} text"
    raise _no_header(others, required, path, advice)


def _no_header(rows: list[_Header], required: Wanted, path: Path, advice: str) -> MissingColumn:
    if not any(cell.strip() for row in rows for cell in row.cells):
        return MissingColumn(f"{path} is empty. It needs a header row with the columns {_listed(required)}.")
    nearest = min(rows, key=lambda row: len(row.missing(required)))
    missing = nearest.missing(required)
    if len(missing) == len(required):
        return MissingColumn(
            f"{path} has no header row with the columns {_listed(required)} in its first {HEADER_WITHIN_LINES} lines. "
            f"Check their names{advice}.",
            missing=missing,
        )
    # The row may be no header but a patient's, so only a cell that resembles a column's name is quoted.
    wanted = set(map(column_key, chain.from_iterable(_choices(required))))
    others = [cell.strip() for cell in nearest.cells if column_key(cell) not in wanted]
    similar = [f" Is it {cell}?" for cell in difflib.get_close_matches(missing[0][0], others, n=1, cutoff=0.7)]
    return MissingColumn(
        f"{path}, line {nearest.line}: the header lacks {_listed(missing)}.{''.join(similar)}",
        "Rename the column, in the file or in the settings.",
        missing,
    )


def _first_row(lines: list[str], separator: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _positions(header: _Header, names: Sequence[str], path: Path, keep_absent: bool) -> dict[str, int | None]:
    positions: dict[str, int | None] = {}
    for name in names:
        found = [position for position, cell in enumerate(header.cells) if column_key(cell) == column_key(name)]
        if len(found) > 1:
            raise UserError(
                f"{path}, line {header.line}: columns {found[0] + 1} and {found[1] + 1} are both called "
                f"{name}. Rename or remove one."
            )
        if found or keep_absent:
            positions[name] = found[0] if found else None
    return positions


def _csv_rows(lines: Iterator[str], header: _Header, path: Path) -> _Rows:
    reader = csv.reader(lines, delimiter=header.separator or ",", skipinitialspace=True, strict=True)
    line = header.line
    try:
        for row in reader:
            yield line, row
            line = header.line + reader.line_num
    except csv.Error:
        raise UserError(
            f"{path}, line {line}: a double quote is not closed, or text follows the closing one. "
            'Write a quote inside quoted text twice ("").'
        ) from None


def _data_rows(rows: _Rows, header: _Header, path: Path, keep_blank: bool = False) -> _Rows:
    """Each row that holds anything and is not the header."""
    named = max(position for position, cell in enumerate(header.cells, start=1) if cell.strip())
    names = list(map(column_key, header.cells[:named]))
    width = None
    for line, row in rows:
        if not any(map(str.strip, row)) and not (keep_blank and row == [""]):
            continue
        # The header comes again where exports were joined end to end.
        if len(row[0]) < 200 and column_key(row[0]) in names and set(map(column_key, row)) - {""} == set(names) - {""}:
            if list(map(column_key, row[:named])) == names:
                continue
            raise UserError(f"{path}, line {line}: the header comes again in another order. Give all rows one order.")
        # Separators at the end of every row are harmless; on one row they mean that its cells have shifted.
        if width is None:
            padded = len(row) >= named and not any(map(str.strip, row[named:]))
            width = len(row) if padded else len(header.cells)
        # A workbook's cells cannot shift, so what lies beside its table is a note.
        if header.separator and (len(row) != width or any(map(str.strip, row[named:]))):
            expected = f"the rows above have {width}" if len(row) != width else f"the header names {named}"
            raise UserError(
                f"{path}, line {line}: {len(row)} cells where {expected}. Give every row the same "
                f"columns, and put text that holds {header.separator!r} or a line break in double quotes."
            )
        yield line, row


def _trimmed(cells: pl.Expr) -> pl.Expr:
    """Strips spaces, the NULs that pad fixed-width exports, and the zero-width spaces of ids copied from the web."""
    return cells.str.strip_chars().str.strip_chars("\0\u200b\ufeff ")


def _table(rows: _Rows, positions: dict[str, int | None], line_column: str | None) -> pl.DataFrame:
    chunks = []
    while True:
        chunk = list(islice(rows, ROWS_A_CHUNK))
        columns = [
            pl.Series(name, [None if at is None else row[at] for _, row in chunk], pl.String)
            for name, at in positions.items()
        ]
        if line_column:
            columns.append(pl.Series(line_column, [line for line, _ in chunk], pl.Int64))
        chunks.append(pl.DataFrame(columns))
        if len(chunk) < ROWS_A_CHUNK:
            table = without_guards(pl.concat(chunks, rechunk=True))
            return table.with_columns(_trimmed(pl.col(pl.String)).replace("", None))
