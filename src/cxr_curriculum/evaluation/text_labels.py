"""Labels looked up by text, so that each distinct report is labelled once however many runs wrote it."""

import polars as pl

from cxr_curriculum.labelling.observations import OBSERVATIONS


def labels_of(texts: pl.Series, labelled: pl.DataFrame) -> pl.Series:
    """A struct of the 14 observations for each text, from a table with a column `text` and those 14."""
    found = texts.to_frame("text").join(labelled, on="text", maintain_order="left", validate="m:1")
    if found.height != len(texts):
        raise ValueError("Some reports were not labelled.")
    return found.select(OBSERVATIONS).to_struct()
