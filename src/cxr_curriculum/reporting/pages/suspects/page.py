"""The training studies whose report most likely belongs to another image, as a table and as a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.pages.html import data_url, jpeg, templates

TEMPLATES = Path(__file__).parent / "templates", Path(__file__).parents[1] / "report" / "templates"
SIDE = 384  # pixels


def ranked(seeds: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The first seed's studies, the most suspect first. Evidence is a mean over the seeds that have the same pair."""
    pair = ["study_id", "reference"]
    means = pl.concat(seeds).group_by(pair).agg(pl.col("evidence").mean().round(3))
    studies = (
        seeds[0]
        .group_by(pair)
        .agg(pl.col("^(patient_id|mismatched)$").first(), pl.col("images").explode().unique(maintain_order=True))
    )
    studies = studies.join(means, pair).sort("evidence", "study_id").with_row_index("rank", 1)
    return studies.select(
        "rank", "study_id", "patient_id", "evidence", pl.col("^mismatched$"), "images", report="reference"
    )


def auroc(studies: pl.DataFrame) -> float | None:
    """The chance that a pair which `data.mismatch` swapped has less evidence than a true one. Ties count half."""
    if "mismatched" not in studies.columns or studies["mismatched"].n_unique() < 2:
        return None
    ranks = studies["evidence"].rank().filter(~studies["mismatched"]).to_numpy()
    return float((ranks.mean() - (len(ranks) + 1) / 2) / (len(studies) - len(ranks)))


def render_suspects(
    studies: pl.DataFrame, shown: int, pixels: Mapping[int, np.ndarray], experiment: str, origin: Origin
) -> str:
    return (
        templates(*TEMPLATES)
        .get_template("suspects.html")
        .render(
            studies=studies.head(shown).rows(named=True),
            pictures={row: data_url(jpeg(image, SIDE, quality=80), "jpeg") for row, image in pixels.items()},
            count=len(studies),
            mean_evidence=studies["evidence"].mean(),
            auroc=auroc(studies),
            experiment=experiment,
            origin=origin,
        )
    )
