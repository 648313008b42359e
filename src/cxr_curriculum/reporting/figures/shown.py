"""Which test examples are shown, whatever the models wrote, and examples' stored images."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from cxr_curriculum.data.text.words import count_abnormal
from cxr_curriculum.storage import read_table


def shown_examples(examples: pl.DataFrame, count: int, normal_words: Collection[str]) -> pl.DataFrame:
    """A seeded sample: in turn, a reference with more abnormal sentences than the median, and one of the rest.

    A smaller sample is the start of a larger one.
    """
    abnormal = np.array([count_abnormal(text, normal_words) for text in examples["reference"]])
    order = np.random.default_rng(0).permutation(examples.height)
    above = abnormal[order] > np.median(abnormal)
    in_turn = chain.from_iterable(zip_longest(order[above][:count], order[~above][:count]))
    return examples[[int(row) for row in in_turn if row is not None][:count]]


def stored_images(rows: Iterable[int], images: Path, shards: Sequence[Path]) -> Iterator[tuple[int, np.ndarray]]:
    """Each of these rows of images.parquet with its pixels, in the order of the shards."""
    ids = read_table(images, ["image_id"])["image_id"]
    wanted = {ids[row]: row for row in rows}
    for shard in shards:
        with pq.ParquetFile(shard) as file:
            for group in range(file.num_row_groups):
                held = file.read_row_group(group, ["image_id"], use_threads=False)["image_id"].to_pylist()
                if places := [place for place, image in enumerate(held) if image in wanted]:
                    table = file.read_row_group(group, ["image_id", "stored_height", "pixels"], use_threads=False)
                    for image in table.take(places).to_pylist():
                        pixels = np.frombuffer(image["pixels"], np.uint8).reshape(image["stored_height"], -1)
                        yield wanted[image["image_id"]], pixels


def training_images(rows: pl.Series, images: Sequence[Path], shards: Sequence[Path]) -> dict[int, np.ndarray]:
    """The pixels of these rows of several datasets' images.parquet, laid end to end as in a mixture."""
    pixels: dict[int, np.ndarray] = {}
    start = 0
    for table in images:
        own, count = rows.cast(int) - start, len(read_table(table, ["image_id"]))
        own_shards = [shard for shard in shards if shard.is_relative_to(table.parent)]
        stored = stored_images(own.filter(own.is_between(0, count - 1)), table, own_shards)
        pixels |= {start + row: image for row, image in stored}
        start += count
    return pixels
