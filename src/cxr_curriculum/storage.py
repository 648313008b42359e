"""Stored files: written whole or not at all, and marked with their format version."""

from __future__ import annotations

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cxr_curriculum.errors import UserError

if TYPE_CHECKING:  # and inside the functions, so that planning jobs does not wait for it
    import polars as pl

FORMAT_VERSION = 1
VERSION_KEY = "cxr_format_version"
VERSION_METADATA = {VERSION_KEY: str(FORMAT_VERSION)}
FORMULA_START = r"'*(?:\s*[=+\-@]|[\t\r])"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, by rename, only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.partial.{path.name}")
    try:
        yield scratch
        if scratch.is_file():
            # Network file systems report a full disk only when the data is flushed.
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def check_version(path: Path, version: object) -> None:
    """Refuse a file that this release cannot be sure to read correctly."""
    if version is None:
        raise UserError(f"{path} has no format version, so cxr-curriculum did not write it. Check the path.")
    if str(version) != str(FORMAT_VERSION):
        raise UserError(f"{path} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade it.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    with atomic(path) as scratch:
        table.write_parquet(scratch, metadata=VERSION_METADATA)


def read_table(path: Path, columns: Sequence[str] | None = None) -> pl.DataFrame:
    import polars as pl

    # An open file, because polars would read brackets and stars in a path as a pattern.
    with path.open("rb") as file:
        check_version(path, pl.read_parquet_metadata(file).get(VERSION_KEY))
    return pl.read_parquet(path, columns=list(columns) if columns else None, glob=False)


def write_text(text: str, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(content: dict[str, Any], path: Path) -> None:
    write_text(json.dumps({VERSION_KEY: FORMAT_VERSION, **content}, indent=1, ensure_ascii=False) + "\n", path)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}. Copy it again.") from None
    check_version(path, content.pop(VERSION_KEY, None) if isinstance(content, dict) else None)
    return content


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Write a file for spreadsheets: text that one would run as a formula gets a leading apostrophe.

    So does such text behind apostrophes of its own, which lets `without_guards` give every cell back as it was.
    """
    import polars as pl

    text = pl.col(pl.String)
    is_number = text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    as_text = pl.when(is_number).then(text).otherwise(text.str.replace(f"^({FORMULA_START})", "'${1}"))
    with atomic(path) as scratch:
        table.with_columns(as_text).write_csv(scratch)


def without_guards(table: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    return table.with_columns(pl.col(pl.String).str.replace(f"^'({FORMULA_START})", "${1}"))


def read_csv(path: Path) -> pl.DataFrame:
    """A file of `write_csv`, as text. Users' own files go through `data.reading.sheets.read_sheet`."""
    import polars as pl

    return without_guards(pl.read_csv(path, infer_schema=False, glob=False))
