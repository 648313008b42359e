"""Files of reports without named columns, such as R2Gen's res.csv and gts.csv: one text a line, or an id and a text."""

import csv
import io
import re
from pathlib import Path

import polars as pl

from cxr_curriculum.data.reading.records import is_records, read_texts
from cxr_curriculum.data.reading.sheets import SEPARATORS, read_text
from cxr_curriculum.data.reading.workbooks import is_workbook, visible_sheets
from cxr_curriculum.evaluation.reading.report_text import REPORT_WORD

_HEADER = re.compile(
    r"(?i)0|(?:(?:(?:report|impression|finding|text|caption|pred(?:iction|icted)?|ref(?:erence)?|gt|re|ground|truth|"
    r"true|original|actual|gold|sentence|"
    r"target|generated|hyp(?:othes[ie]s?)?|model|output|response|answer)s?)[ _-]?){1,3}"
)
_NAME = re.compile(r"[A-Za-z_]+|[A-Z][A-Za-z]*(?: [A-Z][A-Za-z]*){1,2}")
_ID = re.compile(r"(?=\S*\d)[!-~]+")
# Prose has a space after its commas, and does not begin with an id.
_PARTS_CELLS = re.compile(r"\t|[,;|]\S|^(?=[^\s,;|]*\d)[\w/.-]+ ?[,;|]", re.ASCII)
Rows = list[tuple[int, list[str]]]  # each with its line


def _split(text: str, separator: str) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return [(reader.line_num, row) for row in reader]
    except csv.Error:
        return []


def _is_sentence(line: str) -> bool:
    """Whether it is a report that lacks the space after a comma, as `Heart normal,lungs clear.` does."""
    found = re.fullmatch(r"([^\t|,;]*[a-z])[,;][^\t|]*\.\s*", line.lower())
    return bool(found and re.search(REPORT_WORD, found[1]))


def _is_name(cell: str) -> bool:
    """Whether it reads as the name of a column, and not as a short report such as `Normal`."""
    named = _NAME.fullmatch(cell) or _HEADER.fullmatch(cell.partition(" ")[2])
    return bool(named) and ("_" in cell or not re.search(REPORT_WORD, cell.lower()))


def _text_rows(text: str) -> Rows:
    lines = re.sub(r'(?i)\A"?sep=."?\n', "", text).removesuffix("\n").split("\n")
    if all(line[-1:] in SEPARATORS for line in lines):  # a spreadsheet's empty columns
        lines = [line.rstrip(SEPARATORS) for line in lines]
    lines = [line if line.strip(SEPARATORS + " ") else "" for line in lines]
    text = "\n".join(lines) + "\n"
    unquoted = list(filter(None, re.sub(r'(?:"[^"]*")+', "x", text).split("\n")))
    parted = list(filter(_PARTS_CELLS.search, unquoted))
    if 2 * len(parted) > len(unquoted) and not all(map(_is_sentence, parted)):
        readings = (_split(text, separator) for separator in SEPARATORS)
        return next((rows for rows in readings if all(len(row) < 3 for _, row in rows) and _has_ids(rows)), [])
    return _split(text, "\x1f") or [(number, [line]) for number, line in enumerate(lines, start=1)]


def _filled(rows: Rows) -> Rows:
    return [(line, row) for line, row in rows if any(row) and row != ["", "0"]]  # the last is pandas' header


def _has_ids(rows: Rows) -> bool:
    return any(len(row) == 2 for _, row in rows) and all(_ID.fullmatch(row[0]) for _, row in _filled(rows))


def _rows(path: Path, encoding: str) -> Rows:
    if is_records(path):
        return [(number, [text or ""]) for number, text in enumerate(read_texts(path, encoding) or [], start=1)]
    if not is_workbook(path):
        return _text_rows(read_text(path, encoding))
    sheets = [rows for _, cells in visible_sheets(path) if (rows := list(enumerate(cells, start=1)))]
    return sheets[0] if len(sheets) == 1 else []


def read_headerless(path: Path, encoding: str) -> pl.DataFrame | None:
    """Columns place and text, and id if there is one. An empty line's text is null. None for any other kind of file."""
    rows = _rows(path, encoding)
    has_ids = _has_ids(rows)
    if not _filled(rows) or any(len(row) > 1 + has_ids for _, row in rows):
        return None
    if has_ids:
        cells = [(f"line {line}", row[0], "".join(row[1:])) for line, row in _filled(rows)]
        return pl.DataFrame(cells, ["place", "id", "text"], orient="row")
    if not is_records(path):
        headers = [at for at, (_, row) in enumerate(rows[:5]) if row and _HEADER.fullmatch(row[0])]
        if headers:
            rows = rows[headers[0] + 1 :]
        elif [at for at, (_, row) in enumerate(rows) if row and _is_name(row[0])] == [0]:
            return None  # it begins with the name of a column that we do not know
    texts = [(f"line {line}", row[0].strip() if row else None) for line, row in rows]
    return pl.DataFrame(texts, {"place": pl.String, "text": pl.String}, orient="row")
