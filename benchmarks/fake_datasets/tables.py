"""CSV files, written without the code that reads them."""

import csv
import gzip
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_rows(path: Path, header: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Columns that a row lacks stay empty, and keys that the header lacks are left out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, header, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
