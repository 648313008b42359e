"""The files of a `folder` dataset, and what their first bytes and DICOM headers say of them."""

import os
from collections.abc import Iterable
from pathlib import Path

from cxr_curriculum.data.imaging import dicom_tags
from cxr_curriculum.data.imaging.decode import RASTER_SIGNATURES, SIGNATURE_BYTES, is_dicom
from cxr_curriculum.data.imaging.dicom_tags import FileMetadata
from cxr_curriculum.data.reading.archives import ARCHIVE_SUFFIXES
from cxr_curriculum.data.reading.files import walk
from cxr_curriculum.errors import UserError

IMAGE_SUFFIXES = (".dcm", ".dicom", ".jpg", ".jpeg", ".png")


class FileTree:
    """The files under `root`, as sorted relative paths. Each is opened at most once, and only when asked about."""

    def __init__(self, root: Path, without: Iterable[Path]) -> None:
        self.root = root
        sheets = {os.path.relpath(path, root) for path in without}
        self.paths = [path for path in _list_files(root) if path not in sheets]
        self._described: dict[str, FileMetadata] = {}

    def describe(self, path: str) -> FileMetadata:
        if path not in self._described:
            self._described[path] = _describe(self.root / path)
        return self._described[path]

    def check_has_images(self) -> None:
        if any(self.describe(path).is_image for path in self.paths):
            return
        if any(path.lower().endswith((*ARCHIVE_SUFFIXES, ".7z", ".rar", ".iso", ".gz")) for path in self.paths):
            raise UserError(f"{self.root} holds archives but no image. Unpack them there, or set `root` to their copy.")
        raise UserError(f"{self.root} holds no DICOM, JPEG or PNG image. Set `root` to the folder with the images.")


def _list_files(root: Path) -> list[str]:
    try:
        # The project's own results may lie under the root.
        paths = sorted(path for path, _ in walk(root, skip=[Path("results")]))
        "".join(paths).encode()
    except UserError:  # its message names the folder
        raise UserError(f"A folder under {root} cannot be listed. Check the permissions.") from None
    except UnicodeEncodeError:
        raise UserError(f"A name under {root} is not UTF-8. Convert the names, for example with convmv.") from None
    return paths


def _describe(path: Path) -> FileMetadata:
    """What a file's start says of it. A damaged image counts as an image, so that the decoder reports it as lost."""
    try:
        with path.open("rb") as file:
            start = file.read(SIGNATURE_BYTES)
            if is_dicom(start):
                file.seek(0)
                return dicom_tags.read_metadata(file)
    except Exception:  # pydicom raises many kinds on a damaged header
        return FileMetadata(is_image=True)
    return FileMetadata(start.startswith(RASTER_SIGNATURES) or path.suffix.lower() in IMAGE_SUFFIXES)
