"""The columns that tables share: their order, and their names in print."""

from collections.abc import Iterable, Sequence

from cxr_curriculum.evaluation.metrics import registered

NAMING = {
    "setting": "Setting",
    "observation": "Observation",
    "model": "Model",
    "curriculum": "Curriculum",
    "difficulties": "Difficulties",
    "route": "Route",
    "picked": "Picked on validation",
}
GROUPING = {"group": "Group", "value": "Value"}  # empty in the rows of the whole test set
METRICS = {
    **{name: metric.title for name, metric in registered().items()},
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
DESCRIPTIVE = {
    "n_side": "n with a side",
    "n_severity": "n with a severity",
    "support": "Support",
    "distinct": "Distinct",
    "length": "Length",
}
CIRCUMSTANCES = {
    "seeds": "Seeds",
    "steps": "Steps",
    "n": "n",
    "patients": "Patients",
    "n_given": "n with given labels",
    "dataset": "Dataset",
    "trained_on": "Trained on",
    "preset": "Preset",
    "protocol": "Protocol",
    "encoder": "Encoder",
    "description": "Model",
    "labeller": "Labeller",
    "uncertain": "Uncertain labels",
    "meteor_kind": "Which METEOR",
}
MEASURED = "measured"
_FIRST = [*NAMING, "condition", *GROUPING, "source"]
_AFTER_METRICS = [*DESCRIPTIVE, *CIRCUMSTANCES, "unseen", "note", "system", "baseline", "differs_in", "rewarded_on"]
_AFTER_METRICS += ["small", "shareable", "gap_to"]


def under_condition(condition: str, row: str) -> str:
    """A row's `setting` in a table with `conditions`."""
    return f"{condition}: {row}"


def metric_columns(columns: Sequence[str]) -> list[str]:
    """The columns that hold a metric, built in or the user's own, in the order given."""
    return [name for name in columns if name in METRICS or f"{name}_diff" in columns]


def in_order(columns: Sequence[str], metrics: Iterable[str] = METRICS) -> list[str]:
    """Sort columns: names, metrics and circumstances, then spreads, intervals and tests in the order given."""
    order = [*_FIRST, *metrics, *metric_columns(columns), *_AFTER_METRICS]
    return sorted(columns, key=lambda name: order.index(name) if name in order else len(order))
