"""The files of a `folder` dataset, and what their first bytes and DICOM headers say of them."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import pydicom

from cxr_curriculum.errors import UserError

IMAGE_SUFFIXES = (".dcm", ".dicom", ".jpg", ".jpeg", ".png")
_PICTURE_STARTS = (b"\xff\xd8\xff", b"\x89PNG")
_BARE_DICOM_STARTS = (b"\x02\x00", b"\x08\x00")  # old archives write no preamble before the first tag


class Description(NamedTuple):
    is_image: bool
    accession: str | None = None
    patient_id: str | None = None


class FileTree:
    """Every file under `root` that is not hidden, as sorted relative paths. Links are followed."""

    def __init__(self, root: Path, without: Path) -> None:
        self.root = root
        sheet = os.path.relpath(without, root)
        self.paths = sorted(path for path in self._walk("", frozenset()) if path != sheet)
        self._described: dict[str, Description] = {}

    def describe(self, path: str) -> Description:
        if path not in self._described:
            self._described[path] = _describe(self.root / path)
        return self._described[path]

    def _walk(self, folder: str, above: frozenset[tuple[int, int]]) -> Iterator[str]:
        try:
            status = (self.root / folder).stat()
            with os.scandir(self.root / folder) as scan:
                entries = [entry for entry in scan if not entry.name.startswith(".")]
        except OSError as error:
            raise UserError(f"A folder of {self.root} cannot be read: {error.strerror}. Check access to it.") from None
        if (identity := (status.st_dev, status.st_ino)) in above:
            return  # a link back to a folder above
        for entry in entries:
            if any("\ud800" <= character <= "\udfff" for character in entry.name):
                raise UserError(f"A name under {self.root} is not UTF-8. Convert the names, for example with convmv.")
            if entry.is_dir():
                yield from self._walk(f"{folder}{entry.name}/", above | {identity})
            elif entry.is_file() or entry.is_symlink():
                yield folder + entry.name


def _describe(path: Path) -> Description:
    """A damaged file that looks like an image counts as one, so that the decoder reports it as lost."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
            if start[128:] == b"DICM":
                return _describe_dicom(file) or Description(is_image=True)
            if start.startswith(_BARE_DICOM_STARTS) and (description := _describe_dicom(file)):
                return description
    except OSError:
        return Description(is_image=True)
    return Description(start.startswith(_PICTURE_STARTS) or path.suffix.lower() in IMAGE_SUFFIXES)


def _describe_dicom(file: IO[bytes]) -> Description | None:
    """DICOMDIR, structured reports and presentation states have no rows of pixels."""
    file.seek(0)
    tags = ["Rows", "AccessionNumber", "PatientID"]
    try:
        with _silenced():
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=tags)
            rows, accession, patient = (str(header.get(tag) or "").strip() or None for tag in tags)
    except Exception:  # pydicom raises many kinds on a damaged header
        return None
    return Description(rows is not None, accession, patient)


@contextmanager
def _silenced() -> Iterator[None]:
    """pydicom quotes the values that it finds invalid, both in warnings and in its log."""
    logger = logging.getLogger("pydicom")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled
