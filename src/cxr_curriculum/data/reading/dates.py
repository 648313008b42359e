"""Dates as people write them. The order of day and month is settled for a whole column, and never guessed."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from pathlib import Path

import polars as pl
from dateutil import parser

from cxr_curriculum.data.imaging.dicom_tags import FIRST_YEAR
from cxr_curriculum.data.settings import DateOrder
from cxr_curriculum.errors import UserError

ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
LONGEST_DATE = 60
_NUMBERS = re.compile(r"(\d{1,4})(?:[./-] ?| |[年년] ?)(\d{1,2})(?:[./-] ?| |[月월] ?)(\d{1,4})(?![\d:])[.日일]?(.*)")
_COMPACT = re.compile(r"(\d{8})(?:\.0+$)?(.*)")
_SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")  # a spreadsheet's count of days, from 1954 to 2091
_SERIAL_ZERO = datetime(1899, 12, 30)
_UNKNOWN = re.compile(r"(?i)[\W0]*|#?n/?a|nan|nat|null|none|unknown")
_UNLIKE_DAYS = datetime(2000, 1, 1), datetime(2004, 3, 3)

Readings = dict[DateOrder, datetime]


def read_dates(cells: pl.Series, lines: pl.Series, path: Path, order: DateOrder | None, setting: str) -> pl.Series:
    """Local times, at midnight where a cell gives only the day. `setting` is the one that names the column."""
    first_lines = pl.DataFrame({"cell": cells, "line": lines}).drop_nulls().unique("cell", keep="first").sort("line")
    orders = [order] if order else list(ORDERS)
    readings: dict[str, Readings] = {}
    narrowed_at = None
    for cell, line in first_lines.iter_rows():
        if _UNKNOWN.fullmatch(cell):
            continue
        # A cell that is no date may be a name or a report, so it is not quoted.
        if not (found := _readings(" ".join(cell.split()))):
            raise UserError(
                f"{path}, line {line}: not a date that can be read. Write it like 2024-02-01 or 2024-02-01 14:30, "
                f"or set `{setting}` to another column, or to null."
            )
        readings[cell] = found
        if not (left := [each for each in orders if each in found]):
            against = f"`date_order: {order}`" if order else f"that on line {narrowed_at}"
            raise UserError(
                f"{path}, line {line}: the date has day, month and year in another order than {against}. "
                "Write all dates in one way, and give that as `date_order`: dmy, mdy or ymd."
            )
        orders, narrowed_at = left, line if left != orders else narrowed_at
    for cell, line in first_lines.iter_rows():
        if cell in readings and len({readings[cell][each] for each in orders}) > 1:
            meanings = " or ".join(f"{each} ({readings[cell][each]:%d %B %Y})" for each in orders)
            raise UserError(
                f"{path}, line {line}: the date {cell} is ambiguous, and no other row settles it. "
                f"Set `date_order` to {meanings}."
            )
    moments = {cell: found[orders[0]] for cell, found in readings.items() if found[orders[0]].year >= FIRST_YEAR}
    return pl.Series([moments.get(cell) for cell in cells], dtype=pl.Datetime("us"))


def read_clock(text: str) -> time | None:
    """A time of day, also in DICOM's form 143000.25 and with the leading zeros that a spreadsheet drops."""
    text = re.sub(r"(?i)^[\s,T_@-]+|^\s*at\b|\b(uhr|hrs?)$", "", text).strip()
    if not text:
        return time()
    if re.fullmatch(r"0[.,]\d{3,}", text):  # a spreadsheet's share of a day
        return _from_serial(text).time()
    if digits := re.fullmatch(r"(\d{1,6})(\.\d{3,}|\.0)?(Z|[+-]\d{4})?", text):
        padded = digits[1].zfill(4 if len(digits[1]) in (3, 4) and not digits[2] else 6)
        text = ":".join(re.findall("..", padded))
    text = re.sub(r"^(\d\d?)\.(\d\d)(?:\.(\d\d))?\b", lambda parts: ":".join(filter(None, parts.groups())), text)
    with suppress(ValueError, OverflowError):
        moments = [parser.parse(text, default=day, ignoretz=True) for day in _UNLIKE_DAYS]
        if [moment.date() for moment in moments] == [day.date() for day in _UNLIKE_DAYS]:
            return moments[0].time()
    return None


def _readings(text: str) -> Readings:
    """What the text means under each order that can read it. A text with one spelling of its own suits them all."""
    if len(text) > LONGEST_DATE:
        return {}
    if _SERIAL.fullmatch(text):
        return dict.fromkeys(ORDERS, _from_serial(text))
    if compact := _COMPACT.fullmatch(text):
        digits, rest = compact.groups()
        year_first = _from_numbers((digits[:4], digits[4:6], digits[6:]), rest) if "19" <= digits < "23" else {}
        return year_first or _from_numbers((digits[:2], digits[2:4], digits[4:]), rest)
    if numbers := _NUMBERS.fullmatch(re.sub(r"^[A-Za-z]{2,9}\.?,? (?=\d+[./-])", "", text)):
        return _from_numbers(numbers.groups()[:3], numbers[4])
    return _from_words(text)


def _from_serial(days: str) -> datetime:
    return _SERIAL_ZERO + timedelta(seconds=round(float(days.replace(",", ".")) * 24 * 60 * 60))


def _from_numbers(numbers: tuple[str, ...], rest: str) -> Readings:
    clock = read_clock(rest)
    found: Readings = {}
    for order in ORDERS:
        year, month, day = (numbers[order.index(part)] for part in "ymd")
        if clock is not None and len(year) in (2, 4) and len(month) <= 2 and len(day) <= 2:
            century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
            with suppress(ValueError):
                found[order] = datetime.combine(date(century + int(year), int(month), int(day)), clock)
    return dict.fromkeys(ORDERS, found["ymd"]) if found and len(numbers[0]) == 4 else found


def _from_words(text: str) -> Readings:
    """Reads a date that names its month. Two defaults show whether the parser filled in a part that the text lacks."""
    if not re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text):
        return {}
    text = re.sub(r"(?<=\d{4}):", " ", text)  # as SAS writes 01FEB2024:14:30
    with suppress(ValueError, OverflowError):
        first, second = (parser.parse(text, default=day, dayfirst=True, ignoretz=True) for day in _UNLIKE_DAYS)
        if first == second:
            return dict.fromkeys(ORDERS, first)
    return {}
