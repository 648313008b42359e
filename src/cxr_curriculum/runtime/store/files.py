"""Where the store is, how files enter and leave it, and their digests. Light to import."""

import ast
import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cxr_curriculum.storage import VERSION_KEY, atomic, check_version

RESULTS = Path("results")
STORE = RESULTS / ".store"
# A smaller file is copied, so that editing an output leaves the stored one whole. A larger one is linked, to save
# the disk, and an edit is noticed by its checksum.
LARGE_FILE_BYTES = 2**26
REMEMBERED_BYTES = 2**22


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def syntax_of(path: Path) -> ast.Module:
    """A Python file without its comments, docstrings and layout."""
    tree = ast.parse(path.read_bytes(), filename=str(path))
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


def remembered(path: Path, about: str, compute: Callable[[Path], bytes]) -> bytes:
    """A large file is read once for as long as it stands unchanged: MIMIC-CXR's region features are 76 GB."""
    status = path.stat()
    if status.st_size < REMEMBERED_BYTES:
        return compute(path)
    memo = STORE / "digests" / digest_of(str(path.absolute()), about)
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}\n".encode()
    with suppress(OSError):
        seal, found = (known := memo.read_bytes())[:32], known[32:]
        if seal == hashlib.sha256(stamp + found).digest():
            return found
    found = compute(path)
    with suppress(OSError), atomic(memo) as scratch:  # a memo that cannot be written costs only time
        scratch.write_bytes(hashlib.sha256(stamp + found).digest() + found)
    return found


def content_of(path: Path) -> str:
    return remembered(path, "bytes", lambda file: file_digest(file).encode()).decode()


def read_record(path: Path) -> dict[str, Any] | None:
    """One of the store's own JSON files. One that is damaged counts as missing, so its job is done again."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    check_version(path, record.pop(VERSION_KEY, None))
    return record


def place(source: Path, target: Path) -> None:
    if target.exists() and target.samefile(source):
        return
    with atomic(target) as scratch:
        if source.stat().st_size >= LARGE_FILE_BYTES:
            with suppress(OSError):  # some file systems have no hard links
                scratch.hardlink_to(source)
        if not scratch.exists():
            shutil.copyfile(source, scratch)


def size_of(folder: Path) -> int:
    files = {status.st_ino: status.st_size for status in (path.stat() for path in folder.rglob("*") if path.is_file())}
    return sum(files.values())
