"""Whether a model writes different reports for different studies. BLEU does not notice when it does not."""

import polars as pl

COLLAPSED_SHARE = 0.05


def distinct_share(run: pl.DataFrame) -> float:
    return run["prediction_key"].n_unique() / run.height


def is_collapsed(run: pl.DataFrame) -> bool:
    return distinct_share(run) <= COLLAPSED_SHARE or run["prediction_key"].n_unique() == 1 < run.height
