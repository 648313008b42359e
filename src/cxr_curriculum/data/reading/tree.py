"""The files of a folder and of the archives in it, as one list."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from cxr_curriculum.data.reading.archives import ARCHIVE_SUFFIXES, members
from cxr_curriculum.data.reading.files import is_clutter, walk
from cxr_curriculum.errors import UserError


class File(NamedTuple):
    path: str  # relative to the root
    member: str | None = None  # its name inside `path`, when that is an archive
    size: int = 0

    @property
    def parts(self) -> list[str]:
        return (self.member or self.path).split("/")

    @property
    def name(self) -> str:
        return self.parts[-1]

    def shown(self, root: Path) -> str:
        return f"{self.member} in {root / self.path}" if self.member else str(root / self.path)


def list_files(root: Path) -> list[File]:
    """Every file under `root` and in its archives. Loose ones come first, so that an unpacked copy is preferred."""
    loose = [File(path, None, entry.stat().st_size) for path, entry in walk(root)]
    packed = [
        File(archive.path, name, size)
        for archive in loose
        if archive.path.lower().endswith(ARCHIVE_SUFFIXES)
        for name, size, _ in members(root / archive.path)
        if not any(is_clutter(part) for part in name.split("/") if part != ".")
    ]
    return loose + packed


def read_files(root: Path, files: Iterable[File]) -> Iterator[tuple[File, bytes]]:
    """Each file with its content. An archive is read once, so the order is not that of `files`."""
    by_archive: dict[str, dict[str, File]] = defaultdict(dict)
    for file in files:
        if file.member is not None:
            by_archive[file.path][file.member] = file
            continue
        try:
            yield file, (root / file.path).read_bytes()
        except PermissionError:
            raise UserError(f"No permission to read {file.shown(root)}. Change its permissions.") from None
    for archive, wanted in by_archive.items():
        for name, _, read in members(root / archive):
            if name in wanted:
                yield wanted.pop(name), read()
