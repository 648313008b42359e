"""Write every image, or its centre crop, to one file that training can map into memory."""

from pathlib import Path

from cxr_curriculum.data.imaging.shards import write_crops
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.runtime.jobs import StoredTask
from cxr_curriculum.storage import read_table


class CropPixels(StoredTask):
    images: Path
    shards: list[Path]
    crops: Path
    size: int | None = STORED_SIZE  # of the crops; null leaves the images whole


def main(task: CropPixels) -> None:
    write_crops(read_table(task.images, ["image_id"])["image_id"], task.shards, task.crops, task.size)
