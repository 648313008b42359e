"""Finds the parts of MIMIC-CXR and MIMIC-CXR-JPG under the user's roots, and reads the reports, loose or packed."""

import os
import re
import zipfile
import zlib
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.data.limits import MAX_REPORT_BYTES
from cxr_curriculum.data.reading.files import is_clutter
from cxr_curriculum.errors import UserError

SEARCH_DEPTH = 6  # wget writes physionet.org/files/mimic-cxr-jpg/2.1.0/files/p10
REPORT_ARCHIVE = "mimic-cxr-reports.zip"
_GROUP = re.compile(r"p\d\d")


class Downloads:
    def __init__(self, roots: Sequence[Path]) -> None:
        found = dict.fromkeys(folder for root in roots for folder in _folders(root, SEARCH_DEPTH))
        self.roots = roots
        self.groups = [folder for folder in found if _GROUP.fullmatch(folder.name)]  # p10 ... p19 of each download
        self.folders = [folder for folder in found if folder not in self.groups]  # those that may hold the tables

    def __str__(self) -> str:
        return " or ".join(map(str, self.roots))

    def file(self, *names: str) -> Path | None:
        candidates = (folder / name for folder in self.folders for name in names)
        return next((path for path in candidates if path.is_file()), None)

    def table(self, kind: str) -> Path | None:
        """The table of this kind, packed or not, if there is one. Release 2.1.0 keeps 2.0.0 in these names."""
        return self.file(f"mimic-cxr-2.0.0-{kind}.csv.gz", f"mimic-cxr-2.0.0-{kind}.csv")

    def needed_table(self, kind: str) -> Path:
        if path := self.table(kind):
            return path
        raise UserError(
            f"There is no mimic-cxr-2.0.0-{kind}.csv.gz under {self}. It comes with MIMIC-CXR-JPG "
            "(physionet.org/content/mimic-cxr-jpg): put it there, or set `second_root` to that download."
        )

    def holding(self, pattern: str) -> dict[str, list[Path]]:
        """By group name, the folders in which a patient has a file like `pattern`."""
        folders: dict[str, list[Path]] = {}
        for group in self.groups:
            if any(any(patient.glob(pattern)) for patient in group.iterdir()):
                folders.setdefault(group.name, []).append(group)
        return folders


def _folders(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    if depth and not _GROUP.fullmatch(folder.name):
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not is_clutter(child.name):
                yield from _folders(child, depth - 1)


def read_reports(downloads: Downloads, names: pl.Series, encoding: str) -> pl.Series:
    """The text of each report, named like p10/p10000032/s50414267.txt; null where its file is missing."""
    folders, archive = downloads.holding("s*.txt"), downloads.file(REPORT_ARCHIVE)
    if not folders and not archive:
        raise UserError(
            f"There are no reports under {downloads}. MIMIC-CXR-JPG has none: they come with the other download, "
            f"MIMIC-CXR (physionet.org/content/mimic-cxr). Put its {REPORT_ARCHIVE} there, packed or not, "
            "or set `second_root` to that download."
        )
    texts = {name: _text(name, content, encoding) for name in names if (content := _loose(folders, name)) is not None}
    if archive:
        texts |= {name: _text(name, content, encoding) for name, content in _packed(archive, set(names) - set(texts))}
    return pl.Series("report", [texts.get(name) for name in names], pl.String)


def _loose(folders: dict[str, list[Path]], name: str) -> bytes | None:
    group, _, rest = name.partition("/")
    for folder in folders.get(group, ()):
        try:
            with open(f"{folder}/{rest}", "rb") as file:  # noqa: PTH123 - pathlib doubles the time of this loop
                return file.read(min(os.fstat(file.fileno()).st_size, MAX_REPORT_BYTES + 1))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise UserError(f"{folder / rest} cannot be read: {error.strerror}. Check its permissions.") from None
    return None


def _packed(path: Path, names: Container[str]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each of these reports that the archive has. Nothing is unpacked to disk."""
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if (name := "/".join(member.filename.split("/")[-3:])) in names:
                    with archive.open(member) as file:
                        yield name, file.read(MAX_REPORT_BYTES + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError(f"{path} is not a whole zip file. Download it again.") from None


def _text(name: str, content: bytes, encoding: str) -> str:
    if len(content) > MAX_REPORT_BYTES:
        raise UserError(f"The report {name} is larger than {MAX_REPORT_BYTES:,} bytes. Download it again.")
    try:
        return content.decode(encoding)
    except UnicodeError:
        raise UserError(f"The report {name} is not {encoding} text. Download it again, or set `encoding`.") from None
