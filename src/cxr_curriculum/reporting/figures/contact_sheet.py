"""A grid of stored images, to see at a glance whether they are upright, bone is bright and views are right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont, ImageOps

COLUMNS, ROWS = 8, 5
TILE, CAPTION, GAP = 168, 18, 4
CANDIDATES = 2_000  # of a large dataset, only this many images are read


class Tile(NamedTuple):
    view: str
    row: int  # in images.parquet; an id or a path might name the patient
    guessed: bool
    pixels: np.ndarray


def choose_tiles(images: pl.DataFrame, stored: Iterable[tuple[str, np.ndarray]]) -> list[Tile]:
    """Take equally many images of each view, if there are enough. The shards' first images are a fair sample."""
    rows = {image_id: row for row, image_id in enumerate(images["image_id"])}
    views, guessed = images["view"].fill_null("unknown"), images["view_guessed"]
    by_view: dict[str, list[Tile]] = defaultdict(list)
    known = ((rows[image_id], pixels) for image_id, pixels in stored if image_id in rows)
    for row, pixels in islice(known, CANDIDATES):
        if len(tiles := by_view[views[row]]) < COLUMNS * ROWS:
            tiles.append(Tile(views[row], row, guessed[row], pixels))
    in_turn = filter(None, chain.from_iterable(zip_longest(*by_view.values())))
    return sorted(islice(in_turn, COLUMNS * ROWS), key=lambda tile: (tile.view, tile.row))


def contact_sheet(tiles: Sequence[Tile]) -> Image.Image:
    width, height = TILE + GAP, TILE + CAPTION + GAP
    sheet = Image.new("L", (GAP + COLUMNS * width, GAP + -(-len(tiles) // COLUMNS) * height), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for number, tile in enumerate(tiles):
        left, top = GAP + number % COLUMNS * width, GAP + number // COLUMNS * height
        sheet.paste(ImageOps.pad(Image.fromarray(tile.pixels), (TILE, TILE), color=255), (left, top))
        view = " ".join(tile.view.split())[:10] + ("?" if tile.guessed else "")
        draw.text((left, top + TILE + 2), f"{view}, row {tile.row}", fill="black", font=font)
    return sheet
