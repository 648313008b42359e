"""The easiest and the hardest training examples under a score, as their images and reports."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from cxr_curriculum.reporting.figures.canvas import BLUE, RED, Canvas, fitted, score_title, styled
from cxr_curriculum.reporting.figures.placing import place_image, place_text
from cxr_curriculum.reporting.figures.plans import Origin

AT_EACH_END = 3
GAP = 0.1  # inches


def mean_scores(seeds: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The first seed's examples, each with its mean `score` over the seeds that have it with the same report."""
    means = pl.concat(seeds).group_by("id", "reference").agg(pl.mean("score"))
    return seeds[0].drop("score").join(means, ["id", "reference"], maintain_order="left")


def both_ends(index: pl.DataFrame, examples: pl.DataFrame) -> pl.DataFrame:
    """The first and last examples of each curriculum in an index file, with how many share each score."""
    ranked = index.with_columns(total=pl.len().over("curriculum"), tied=pl.len().over("curriculum", "score"))
    ends = ranked.filter((pl.col("rank") < AT_EACH_END) | (pl.col("rank") >= pl.col("total") - AT_EACH_END))
    return ends.join(examples, on="id").sort("curriculum", "rank")


@styled
def extremes(name: str, ends: pl.DataFrame, pixels: Mapping[int, np.ndarray], note: str, origin: Origin) -> Canvas:
    """`pixels` has the examples' images by their row in images.parquet."""
    examples = ends.filter(curriculum=name).rows(named=True)
    title = f"The easiest and hardest training examples under {score_title(name)}"
    side, margin, row = fitted((1.3, 0.12, 1.4), (0.62, 0.02, 1.2))
    height = fitted(0.95, 0.3) + len(examples) * row
    figure = Canvas(title, height, origin, note, laid_out=False)
    right = figure.get_figwidth() - margin
    left = margin + max(len(set(example["images"])) for example in examples) * (side + GAP / 2) + fitted(GAP, 0)
    # In a column, the heading takes two lines above the images.
    heading_left, image_drop, text_drop = fitted((left, 0, 0.2), (margin, 0.28, 0.28))
    for place, example in enumerate(examples):
        hard = example["rank"] >= example["total"] / 2
        top = figure.header + fitted(0.1, 0.02) + place * row + (fitted(0.2, 0.1) if hard else 0)
        for view, image in enumerate(dict.fromkeys(example["images"])):
            place_image(figure, pixels[image], margin + view * (side + GAP / 2), top + image_drop, side)
        ties = f", one of {example['tied']:,} with this score" if example["tied"] > 1 else ""
        heading = (
            f"{'Hard' if hard else 'Easy'}: rank {example['rank'] + 1:,} of {example['total']:,}, "
            f"{name} = {example['score']:.4g}{ties}. Study {example['study_id']}"
        )
        place_text(figure, heading, heading_left, top, right - heading_left, fitted(1, 2), colour=RED if hard else BLUE)
        place_text(figure, example["reference"], left, top + text_drop, right - left, lines=7, size=fitted(8.5, 7))
    return figure
