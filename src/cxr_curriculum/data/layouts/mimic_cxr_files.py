"""Finds the parts of MIMIC-CXR and MIMIC-CXR-JPG under the user's roots, and reads the reports, loose or packed."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from cxr_curriculum.data.limits import MAX_REPORT_BYTES
from cxr_curriculum.data.reading.files import is_clutter
from cxr_curriculum.errors import UserError

SEARCH_DEPTH = 6  # wget writes physionet.org/files/mimic-cxr-jpg/2.1.0/files/p10
REPORT_ARCHIVE = "mimic-cxr-reports.zip"
_GROUP = re.compile(r"p\d\d")


@dataclass(frozen=True)
class Downloads:
    roots: Sequence[Path]
    folders: list[Path]  # the roots and the folders below them, down to but not including p10 ... p19
    groups: list[Path]  # every folder p10 ... p19; each download has its own

    @classmethod
    def under(cls, roots: Sequence[Path]) -> Self:
        found = list(dict.fromkeys(folder for root in roots for folder in _folders(root, SEARCH_DEPTH)))
        groups = [folder for folder in found if _GROUP.fullmatch(folder.name)]
        return cls(roots, [folder for folder in found if folder not in groups], groups)

    def __str__(self) -> str:
        return " or ".join(map(str, self.roots))

    def file(self, *names: str) -> Path | None:
        candidates = (folder / name for folder in self.folders for name in names)
        return next((path for path in candidates if path.is_file()), None)

    def table(self, kind: str) -> Path | None:
        """Release 2.1.0 keeps 2.0.0 in these names."""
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


Source = Callable[[str], bytes | None]  # from a name such as p10/p10000032/s50414267.txt


def read_reports(downloads: Downloads, names: Iterable[str], encoding: str) -> pl.Series:
    """The text of each named report; null where its file is missing."""
    folders, archive = downloads.holding("s*.txt"), downloads.file(REPORT_ARCHIVE)
    if not folders and not archive:
        raise UserError(
            f"There are no reports under {downloads}. MIMIC-CXR-JPG has none: they come with the other download, "
            f"MIMIC-CXR (physionet.org/content/mimic-cxr). Put its {REPORT_ARCHIVE} there, packed or not, "
            "or set `second_root` to that download."
        )
    with _packed(archive) as packed:
        texts = [_text(name, _loose(folders, name), packed, encoding) for name in names]
    return pl.Series("report", texts, pl.String)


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


@contextmanager
def _packed(path: Path | None) -> Iterator[Source]:
    """Members are read in memory, never unpacked."""
    if path is None:
        yield lambda name: None
        return
    try:
        with zipfile.ZipFile(path) as archive:
            members = {"/".join(member.filename.split("/")[-3:]): member for member in archive.infolist()}

            def read(name: str) -> bytes | None:
                if name not in members:
                    return None
                with archive.open(members[name]) as file:
                    return file.read(MAX_REPORT_BYTES + 1)

            yield read
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError(f"{path} is not a whole zip file. Download it again.") from None


def _text(name: str, loose: bytes | None, packed: Source, encoding: str) -> str | None:
    content = packed(name) if loose is None else loose
    if content is None:
        return None
    if len(content) > MAX_REPORT_BYTES:
        raise UserError(f"The report {name} is larger than {MAX_REPORT_BYTES:,} bytes. Download it again.")
    try:
        return content.decode(encoding)
    except UnicodeError:
        raise UserError(f"The report {name} is not {encoding} text. Download it again, or set `encoding`.") from None
