"""Small, plain images in the formats of real datasets."""

import io
from functools import cache

import numpy as np
from PIL import Image
from pydicom.dataset import Dataset
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

SIZE = 224  # as stored: enlarging a smaller image costs ingest more than reading this one
VARIANTS = 64


def pixels(variant: int) -> np.ndarray:
    """A bright column on a dark ground, in a place of its own for each variant."""
    columns = np.arange(SIZE)[None, :] // 7 - 8 - variant % 16
    rows = np.arange(SIZE)[:, None] // 7 - 10 - 4 * (variant % VARIANTS // 16)
    return np.where((abs(columns) < 4) & (abs(rows) < 9), 230, 20).astype(np.uint8)


@cache
def picture(variant: int, kind: str = "JPEG") -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels(variant)).save(file, kind)
    return file.getvalue()


def dicom(variant: int, **tags: str) -> bytes:
    """A 12-bit radiograph with the given header values."""
    dataset = Dataset()
    dataset.SOPClassUID = DigitalXRayImageStorageForPresentation
    dataset.SOPInstanceUID = generate_uid(entropy_srcs=[str(variant), *tags.values()])
    dataset.Modality = "DX"
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    dataset.set_pixel_data(pixels(variant).astype(np.uint16) * 16, "MONOCHROME2", 12, generate_instance_uid=False)
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
