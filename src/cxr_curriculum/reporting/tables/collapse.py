"""Notes on reports that have lost their variety or their length, which no score of ours notices."""

import polars as pl

from cxr_curriculum.evaluation.tally import distinct_share, is_collapsed

COLLAPSED = "collapsed output"
OFF_LENGTH = "reports of a seed are under half or over twice as long as the references"
SHRUNK = "with its rewards, a seed has under half its baseline's"


def _length(run: pl.DataFrame) -> float:
    return run["prediction_length"].to_numpy().mean()


def collapse_notes(scores: pl.DataFrame, baseline: pl.DataFrame | None = None) -> list[str]:
    """Notes from one system's rows of a scores file. A rewarded system is also held to the `baseline` model's."""
    runs, wanted = scores.partition_by("seed"), scores["reference_length"].to_numpy().mean()
    notes = {
        COLLAPSED: any(map(is_collapsed, runs)),
        OFF_LENGTH: any(not wanted / 2 <= _length(run) <= 2 * wanted for run in runs),
    }
    if baseline is not None:
        for what, measure in (("distinct reports", distinct_share), ("length", _length)):
            notes[f"{SHRUNK} {what}"] = min(map(measure, runs)) < min(map(measure, baseline.partition_by("seed"))) / 2
    return [note for note, applies in notes.items() if applies]
