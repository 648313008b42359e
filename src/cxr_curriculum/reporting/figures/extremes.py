"""The easiest and the hardest training examples under a score, as their images and reports."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from cxr_curriculum.reporting.figures.canvas import BLUE, RED, SCORE_MEANINGS, WIDTH, blank_figure, styled
from cxr_curriculum.reporting.figures.placing import place_image, place_text
from cxr_curriculum.reporting.figures.plans import Origin

AT_EACH_END = 3
SIDE, GAP, MARGIN = 1.3, 0.1, 0.12  # inches


def both_ends(index: pl.DataFrame, examples: pl.DataFrame) -> pl.DataFrame:
    """The first and last examples of each curriculum in an index file, with how many share each score."""
    ranked = index.with_columns(total=pl.len().over("curriculum"), tied=pl.len().over("curriculum", "score"))
    ends = ranked.filter((pl.col("rank") < AT_EACH_END) | (pl.col("rank") >= pl.col("total") - AT_EACH_END))
    return ends.join(examples, on="id").sort("curriculum", "rank")


@styled
def extremes(name: str, ends: pl.DataFrame, pixels: Mapping[int, np.ndarray], seed: int, origin: Origin) -> Figure:
    """`pixels` has the examples' images by their row in images.parquet."""
    examples = ends.filter(curriculum=name).rows(named=True)
    title = f"The easiest and hardest training examples under {name}: {SCORE_MEANINGS[name]}"
    figure = blank_figure(title, 0.95 + len(examples) * (SIDE + GAP), origin, f"seed {seed}", laid_out=False)
    left = MARGIN + max(len(set(example["images"])) for example in examples) * (SIDE + GAP / 2) + GAP
    for place, example in enumerate(examples):
        hard = example["rank"] >= example["total"] / 2
        top = 0.5 + place * (SIDE + GAP) + 0.2 * hard
        for view, image in enumerate(dict.fromkeys(example["images"])):
            place_image(figure, pixels[image], MARGIN + view * (SIDE + GAP / 2), top, SIDE)
        ties = f", one of {example['tied']:,} with this score" if example["tied"] > 1 else ""
        heading = (
            f"{'Hard' if hard else 'Easy'}: rank {example['rank'] + 1:,} of {example['total']:,}, "
            f"{name} = {example['score']:.4g}{ties}. Study {example['study_id']}"
        )
        place_text(figure, heading, left, top, WIDTH - MARGIN - left, colour=RED if hard else BLUE)
        place_text(figure, example["reference"], left, top + 0.2, WIDTH - MARGIN - left, lines=7, size=8.5)
    return figure
