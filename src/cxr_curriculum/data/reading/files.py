"""Walking a dataset's folder, and digests of its files that are remembered while the files stand untouched."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import write_text

UNREADABLE = "unreadable"
LISTING_MEMORY = Path(".cache", "listing", "files.json")  # in the dataset's results
MANY_BYTES = 10**10
READERS, FILES_A_TURN = 8, 100  # network disks answer many requests as fast as one


def is_clutter(name: str) -> bool:
    """Hidden files, and what file managers and spreadsheets leave behind."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "Thumbs.db", "desktop.ini", "lost+found")


def walk(root: Path, skip: Sequence[Path] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every file under `root` with its relative path, in a fixed order. Links are followed, each folder once."""
    seen = {os.path.realpath(folder) for folder in (root, *skip)}
    inside = os.path.realpath(root) + os.sep
    pending = [("", os.fspath(root), os.path.realpath(root))]
    while pending:
        prefix, folder, real_folder = pending.pop()
        try:
            with os.scandir(folder) as found:
                entries = sorted((entry for entry in found if not is_clutter(entry.name)), key=lambda e: e.name)
        except OSError as error:
            raise UserError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
        for entry in entries:
            if entry.is_file():
                yield prefix + entry.name, entry
            elif entry.is_dir():
                real = os.path.realpath(entry) if entry.is_symlink() else f"{real_folder}{os.sep}{entry.name}"
                # A link within the tree must not hide the folder that it points at.
                if real not in seen and not (entry.is_symlink() and real.startswith(inside)):
                    seen.add(real)
                    pending.append((f"{prefix}{entry.name}/", entry.path, real))


def content_digest(path: str) -> str:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - making a Path costs as much as reading a small file
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except (OSError, ValueError):
        return UNREADABLE


def remembered_digests(paths: Sequence[str], memory: Path, other_memory: Path | None = None) -> list[str]:
    """Each file's digest. A file is read unless either cache has its size and times. Only `memory` is written."""
    remembered = recall(memory)
    entries = {path: _stamp(path) for path in paths}
    changed = _fill_in(entries, entries, remembered)
    if changed and other_memory:
        changed = _fill_in(entries, changed, recall(other_memory))
    if (size := sum(int(entries[path].partition(",")[0]) for path in changed)) > MANY_BYTES:
        print(f"Reading {len(changed):,} new or touched files, {size / 1e9:,.0f} GB.", file=sys.stderr)
    turns = (changed[start : start + FILES_A_TURN] for start in range(0, len(changed), FILES_A_TURN))
    try:
        with ThreadPoolExecutor(READERS) as pool:
            digests = chain.from_iterable(pool.map(lambda turn: list(map(content_digest, turn)), turns))
            for path, digest in zip(changed, digests, strict=True):
                entries[path] += digest
    finally:  # what was read before an interruption stays known
        if entries != remembered:
            remember(entries, memory)
    return [entries[path].rpartition(",")[2] for path in paths]


def _stamp(path: str) -> str:
    """A file's size and times. An edit that restores the modification time still moves the change time."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return "0,"
    return f"{status.st_size},{status.st_mtime_ns},{status.st_ctime_ns},"


def _fill_in(entries: dict[str, str], paths: Iterable[str], known: dict[str, str]) -> list[str]:
    """Adds its known digest to each of these files' stamps. Gives the files that have none."""
    unknown = []
    for path in paths:
        stamp, _, digest = known.get(path, "").rpartition(",")
        if f"{stamp}," == entries[path] and digest not in ("", UNREADABLE):
            entries[path] += digest
        else:
            unknown.append(path)
    return unknown


def recall(memory: Path) -> dict[str, str]:
    try:
        return json.loads(memory.read_bytes())
    except (OSError, ValueError):
        return {}


def remember(content: dict[str, str], memory: Path) -> None:
    """Saves a cache of digests. A failure is ignored, since it costs only time."""
    with suppress(OSError):
        write_text(json.dumps(content), memory)
