"""What a table says of the training behind a row: its steps, what it never saw, and how its settings differ."""

from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.tables.plan import RowPlan
from cxr_curriculum.storage import read_json, read_table

NOTED_UNSEEN = 0.01  # of the training examples; any short curriculum misses a few
UNSEEN = "a run never saw"
NOT_ALONE = "the difference is not the curriculum's alone"


def steps_and_unseen(trace: Path, examples: int) -> tuple[int, float | None]:
    """A run's steps, and the share of the training examples that none of them drew."""
    steps = read_table(trace)
    return steps.height, 1 - steps["rows"].explode().n_unique() / examples if steps.height else None


def _picked(row: RowPlan) -> int:
    return read_json(file)["cell"] if (file := row.described_in.get("picked")) else 0


def training_columns(row: RowPlan) -> dict[str, float | None]:
    """The mean of the seeds' steps, and the largest share that one of them never saw."""
    if not row.training:
        return {"steps": None, "unseen": None}
    counts = (read_table(examples, ["id"]).height for examples in row.training[_picked(row)])
    runs = pl.DataFrame(list(map(steps_and_unseen, row.traces, counts)), ["steps", "unseen"], orient="row")
    return runs.select(pl.col("steps").mean().round().cast(int), pl.col("unseen").max()).row(0, named=True)


def differing_settings(row: RowPlan, baseline: RowPlan) -> dict[str, str]:
    """The settings that differ from the baseline's, as `ours vs theirs`. A grid search counts as its picked cell."""
    cells = _picked(row), _picked(baseline)
    values = ((key, each.ours[cells[0]], each.theirs[cells[1]]) for key, each in row.contrasts.items())
    return {key: f"{ours} vs {theirs}" for key, ours, theirs in values if None not in (ours, theirs) and ours != theirs}


def is_confounded(settings: dict[str, str]) -> bool:
    """Whether both the curriculum and something else differ."""
    return {key.partition(".")[0] == "curriculum" for key in settings} == {True, False}
