"""Draws a sample of the stored images of each view on one sheet."""

from pathlib import Path

from cxr_curriculum.data.imaging.pixels import iter_pixels
from cxr_curriculum.reporting.figures.contact_sheet import choose_tiles, contact_sheet
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import atomic, read_table


class DrawContactSheet(Task):
    images: Path
    shards: list[Path]
    sheet: Path


def main(task: DrawContactSheet) -> None:
    tiles = choose_tiles(read_table(task.images, ["image_id", "view", "view_guessed"]), iter_pixels(task.shards))
    with atomic(task.sheet) as scratch:
        contact_sheet(tiles).save(scratch)
