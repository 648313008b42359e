"""Parquet, JSON and JSON lines as columns of text, in the shapes in which programs write predictions."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from cxr_curriculum.data.reading.sheets import MissingColumn, column_key, explaining_errors, read_text
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.documents import parse_json

PARQUET, JSON, JSON_LINES = (".parquet", ".pq"), (".json",), (".jsonl", ".ndjson")
SEVERAL = "\0several"  # stands for a list or an object, which is a fault only in a column that is used
Rows = Iterator[tuple[str, Any]]  # each with its place in the file


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_records(path: Path) -> bool:
    return _suffix(path) in (*PARQUET, *JSON, *JSON_LINES)


def _numbered(rows: Any, word: str) -> Rows:
    return ((f"{word} {number}", row) for number, row in enumerate(rows, start=1))


def _parquet_rows(path: Path, keys: set[str]) -> Rows:
    try:
        names = [name for name in pl.scan_parquet(path, glob=False).collect_schema() if column_key(name) in keys]
        return _numbered(pl.read_parquet(path, columns=names or None, glob=False).iter_rows(named=True), "row")
    except pl.exceptions.PolarsError:
        raise UserError(f"{path} is not a whole Parquet file. Write or copy it again.") from None


def _keyed_rows(content: dict[str, Any], id_name: str, text_name: str) -> Rows:
    """`{id: text}`, `{id: [text]}`, or `{id: {column: …}}` as ReXrank has it. The key is the id, if none is given."""
    for place, (key, value) in _numbered(content.items(), "entry"):
        row = value[0] if isinstance(value, list) and len(value) == 1 else value
        fields = row if isinstance(row, dict) else {text_name: row}
        yield place, fields if id_name in fields else fields | {id_name: key}


def _column_rows(content: dict[str, Any], keys: set[str], path: Path) -> Rows:
    """`{column: [cells]}`, or `{column: {index: cell}}` as pandas has it."""
    columns = {
        name: cells if isinstance(cells, dict) else dict(enumerate(cells))
        for name, cells in content.items()
        if column_key(name) in keys and isinstance(cells, dict | list)
    }
    first, *others = columns.values()
    if any(other.keys() != first.keys() for other in others):
        raise UserError(f"{path}: {' and '.join(columns)} differ in length. Give each one entry for every report.")
    return _numbered(({name: cells[index] for name, cells in columns.items()} for index in first), "entry")


def _json_rows(path: Path, required: Sequence[tuple[str, ...]], keys: set[str], encoding: str) -> Rows:
    text = read_text(path, encoding)
    first, _, rest = text.lstrip().partition("\n")
    several = first.rstrip().endswith("}") and rest.lstrip().startswith("{")  # either kind is saved under either name
    if several or (_suffix(path) in JSON_LINES and not first.startswith("[")):
        lines = ((place, line) for place, line in _numbered(text.split("\n"), "line") if line.strip())
        return ((place, parse_json(line, f"{path}, {place},", unique_keys=True)) for place, line in lines)
    content = parse_json(text, path, unique_keys=True)
    if not isinstance(content, dict):
        return _numbered(content if isinstance(content, list) else [content], "entry")
    text_keys = set(map(column_key, required[-1]))

    def holds_text(value: object) -> bool:
        return isinstance(value, dict) and not text_keys.isdisjoint(map(column_key, value))

    lists = [name for name, value in content.items() if isinstance(value, list) and any(map(holds_text, value))]
    if len(lists) == 1:  # beside notes on the run, or COCO's `annotations` beside its `images`
        return _numbered(content[lists[0]], "entry")
    if "test" in lists or any(len(content[name]) > 1 for name in lists):
        if "split" not in keys:
            raise UserError(f"{path} has several lists of reports, such as {lists[0]} and {lists[1]}. Save one alone.")
        entries = ((name, *entry) for name in lists for entry in _numbered(content[name], f"{name} entry"))
        return ((place, row | {"split": name} if isinstance(row, dict) else row) for name, place, row in entries)
    if not holds_text(content):
        return _keyed_rows(content, required[0][0], required[-1][0])
    if any(isinstance(cells, dict | list) for name, cells in content.items() if column_key(name) in text_keys):
        return _column_rows(content, keys, path)
    return _numbered([content], "entry")


def _cell(value: object) -> str | None:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        # The answers in LLaVA's conversations, or the texts of Karpathy's sentences.
        value = [
            item.get("value") if item.get("from") == "gpt" else item.get("raw", item)
            for item in value
            if item.get("from") not in ("human", "system")
        ]
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, list | dict):
        return SEVERAL
    if isinstance(value, float):  # pandas writes NaN for a missing text, and 7.0 for the id 7
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return None if value is None else str(value).encode(errors="replace").decode()  # JSON allows half a character


def read_texts(path: Path, encoding: str) -> list[str | None] | None:
    """The texts of a file that holds nothing else: a list of them, or of objects with one field. Otherwise None."""
    if _suffix(path) in PARQUET:
        table = pl.read_parquet(path, glob=False)
        rows = table.to_series().to_list() if table.width == 1 else [{}]
    else:
        rows = [row for _, row in _json_rows(path, [("",)], set(), encoding)]
    values = [next(iter(row.values())) if isinstance(row, dict) and len(row) == 1 else row for row in rows]
    texts = list(map(_cell, values))
    return None if SEVERAL in texts or not any(isinstance(value, str | list) for value in values) else texts


def read_records(
    path: Path, required: Sequence[tuple[str, ...]], optional: Sequence[str], encoding: str
) -> pl.DataFrame:
    """The file's columns among these, and each row's `place`. `required` names the id, then the text.

    Where `split` is asked for, the file may hold a list for each split, as R2Gen's annotation does.
    """
    names = [*(name for choices in required for name in choices), *optional]
    keys = set(map(column_key, names))
    key_of: dict[str, str] = {}
    cells: dict[str, dict[int, str | None]] = {key: {} for key in keys}
    places = []
    with explaining_errors(path, encoding):
        rows = _parquet_rows(path, keys) if _suffix(path) in PARQUET else _json_rows(path, required, keys, encoding)
    for at, (place, row) in enumerate(rows):
        if not isinstance(row, dict):
            raise MissingColumn(f"{path}, {place}: not an object with an id and a text. Give one for each report.")
        places.append(place)
        for name, value in row.items():
            if (key := key_of.get(name) or key_of.setdefault(name, column_key(name))) in keys:
                if at in cells[key]:
                    raise UserError(f"{path}, {place}: two fields are both called {name}. Rename or remove one.")
                cells[key][at] = _cell(value)
    if not places:
        raise UserError(f"{path} holds no reports. Give one entry for each.")
    for choices in required:
        if not any(cells[column_key(name)] for name in choices):
            raise MissingColumn(f"{path} has no field {' or '.join(choices)}.")
    columns = {
        name: list(map(cells[column_key(name)].get, range(len(places)))) for name in names if cells[column_key(name)]
    }
    return pl.DataFrame(columns | {"place": places}, dict.fromkeys([*columns, "place"], pl.String))
