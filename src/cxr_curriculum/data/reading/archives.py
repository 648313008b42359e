"""Reads zip and tar archives within limits, and fetches one."""

import gzip
import http.client
import io
import tarfile
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from cxr_curriculum.data import limits
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.progress import Meter
from cxr_curriculum.storage import atomic

ARCHIVE_SUFFIXES = (".tgz", ".tar.gz", ".tar", ".zip")

Member = tuple[str, int, Callable[[], bytes]]


def members(archive: Path) -> Iterator[Member]:
    """Each regular file's name, size and a function that reads it, to be called before the next file is taken."""
    allowed = max(limits.SMALL_ARCHIVE_BYTES, limits.MAX_EXPANSION * archive.stat().st_size)
    allowed = min(allowed, limits.MAX_ARCHIVE_BYTES)
    listed = _zip_members(archive) if archive.suffix.lower() == ".zip" else _tar_members(archive, allowed)
    total = 0
    with _explaining_damage(archive):
        for count, (name, size, read) in enumerate(listed, start=1):
            total += size
            if total > allowed or size > limits.MAX_MEMBER_BYTES or count > limits.MAX_ARCHIVE_FILES:
                raise _too_large(archive)
            yield name, size, _explaining_damage(archive)(read)


def _too_large(archive: Path) -> UserError:
    return UserError(
        f"{archive} is over the limits for an archive: {limits.MAX_ARCHIVE_BYTES // 2**30} GB unpacked, "
        f"{limits.MAX_EXPANSION} times its packed size, {limits.MAX_ARCHIVE_FILES:,} files, "
        f"{limits.MAX_MEMBER_BYTES // 2**20} MB a file. If you trust it, unpack it there and remove it."
    )


@contextmanager
def _explaining_damage(archive: Path) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError):
        raise UserError(f"{archive} is truncated, damaged or encrypted. Download it again, or remove it.") from None


def _zip_members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as packed:
        for entry in packed.infolist():
            if not entry.is_dir():
                yield entry.filename, entry.file_size, partial(_read_zipped, packed, entry)


def _read_zipped(packed: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with packed.open(entry) as file:
        # Asking for a size keeps an entry that understates its own from being inflated whole.
        return file.read(entry.file_size + 1)


class _Metered(io.RawIOBase):
    """Counts what tarfile reads, which includes headers of any length that belong to no file."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, archive: Path, allowed: int) -> None:
        self.stream, self.archive, self.left = stream, archive, allowed

    def read(self, size: int = -1) -> bytes:
        block = self.stream.read(size)
        self.left -= len(block)
        if self.left < 0:
            raise _too_large(self.archive)
        return block


def _tar_members(archive: Path, allowed: int) -> Iterator[Member]:
    with archive.open("rb") as file:
        # Some browsers unzip a download and keep its name.
        zipped = file.peek(2).startswith(b"\x1f\x8b")
        stream = _Metered(gzip.GzipFile(fileobj=file) if zipped else file, archive, allowed)
        with tarfile.open(fileobj=stream, mode="r|") as packed:
            for entry in packed:
                if entry.isfile() and (content := packed.extractfile(entry)):
                    yield entry.name, entry.size, content.read
        # gzip's checksum comes after the last file.
        while stream.read(2**20):
            pass


MAX_DOWNLOAD_BYTES = 8 * 2**30
TIMEOUT_SECONDS = 60


def download_archive(url: str, target: Path) -> None:
    remedy = f"Try again, or fetch it yourself and save it as {target}."
    try:
        # What a killed download left.
        for stale in target.parent.glob(f".*.partial.{target.name}"):
            stale.unlink()
        with atomic(target) as scratch:
            _fetch(url, scratch, target.name)
            try:
                whole = sum(1 for _ in members(scratch)) > 0
            except UserError:
                whole = False
            if not whole:
                raise UserError(f"What {url} sent is not a whole archive. {remedy}")
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
        raise UserError(f"Cannot download {url}: {getattr(error, 'reason', error)}. {remedy}") from None
    except OSError as error:
        raise UserError(f"Cannot save {url}: {error.strerror or error}. Check {target.parent} and its disk.") from None


def _fetch(url: str, path: Path, title: str) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        expected = response.length
        with Meter(total=expected, desc=title, unit="B", unit_scale=True) as progress:
            while block := response.read(2**20):
                if max(expected or 0, file.tell() + len(block)) > MAX_DOWNLOAD_BYTES:
                    raise UserError(f"{url} is larger than {MAX_DOWNLOAD_BYTES // 2**30} GB. Check `download_url`.")
                progress.update(file.write(block))
        if expected is not None and file.tell() < expected:
            raise ConnectionError(f"the connection closed after {file.tell():,} of {expected:,} bytes")
