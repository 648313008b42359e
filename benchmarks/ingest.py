"""Ingest's decoding against Pillow's open and resize, on drawn JPEG radiographs of MIMIC-CXR's size and quality."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.timing import compare
from cxr_curriculum.data.imaging.shards import decode_shard
from cxr_curriculum.data.imaging.size import STORED_SIZE

WIDTH, HEIGHT, IMAGES = 2544, 3056, 8
NOISE = 1.7  # grey levels; a file then takes 1.5 MB, about the mean of MIMIC-CXR-JPG


def _radiograph(rng: np.random.Generator) -> Image.Image:
    anatomy = Image.fromarray(rng.uniform(20, 235, (30, 25)).astype(np.float32))
    smooth = np.asarray(anatomy.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    return Image.fromarray(
        (smooth + NOISE * rng.standard_normal(smooth.shape, np.float32)).clip(0, 255).astype(np.uint8)
    )


def run(rounds: int = 7) -> dict[str, Any]:
    rng, results = np.random.default_rng(0), {}
    size = STORED_SIZE, round(HEIGHT * STORED_SIZE / WIDTH)
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, f"{number}.jpg") for number in range(IMAGES)]
        for file in files:
            _radiograph(rng).save(file, quality=95)

        def ours() -> None:
            rows = decode_shard(Path(name), [(file.stem, file.name, None) for file in files], "windowed")
            results["ours"] = b"".join(row["pixels"] for row in rows)

        def baseline() -> None:
            images = (Image.open(file).resize(size, Image.Resampling.BICUBIC) for file in files)
            results["baseline"] = b"".join(image.tobytes() for image in images)

        timing = compare(ours, baseline, rounds)
        megabytes = files[0].stat().st_size / 1e6
    own, plain = (np.frombuffer(results[side], np.uint8).astype(int) for side in ("ours", "baseline"))
    return timing | {
        "images_per_second": IMAGES / timing["ours_seconds"],
        "megabytes_an_image": megabytes,
        "largest_grey_difference": int(np.abs(own - plain).max()),
    }
