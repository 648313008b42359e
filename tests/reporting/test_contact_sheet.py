from collections import Counter

import numpy as np
import polars as pl

from cxr_curriculum.reporting.figures.contact_sheet import GAP, TILE, choose_tiles, contact_sheet


def listed(views):
    images = pl.DataFrame({"image_id": list(map(str, range(len(views)))), "view": views, "view_guessed": False})
    return images, [(str(row), np.full((224, 448), row, np.uint8)) for row in range(len(views))]


def test_rare_views_are_shown_and_excluded_images_are_not():
    images, stored = listed(["PA"] * 100 + ["LL"] * 30 + [None] * 2)
    tiles = choose_tiles(images, [("excluded", stored[0][1]), *stored])
    assert Counter(tile.view for tile in tiles) == {"PA": 19, "LL": 19, "unknown": 2}
    assert all(tile.pixels[0, 0] == tile.row and (images["view"][tile.row] or "unknown") == tile.view for tile in tiles)


def test_tiles_keep_their_grey_levels_and_shape():
    sheet = np.asarray(contact_sheet(choose_tiles(*listed(["PA"] * 3))))
    third = sheet[GAP : GAP + TILE, GAP + 2 * (TILE + GAP) :][:, :TILE]
    assert (third == 2).sum() == TILE * TILE // 2
