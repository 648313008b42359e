"""Which of a table's columns a reward makes suspect."""

from collections.abc import Collection, Mapping

from cxr_curriculum.evaluation.settings import OwnMetric

# Each of these measures one quantity in several ways. F1 given is not among them, as its truth is not the labeller's.
_SAME_QUANTITY = (
    {"bleu1", "bleu2", "bleu3", "bleu4"},
    {"meteor", "meteor_nltk"},
    {"length_match", "length"},
    {"f1_macro", "f1_micro", "f1_micro5", "f1_example", "f1_abnormal", "f1", "precision", "recall"},
    {"radgraph", "radgraph_simple", "radgraph_complete", "radgraph_radcliq"},
)


def rewarded_columns(rewards: Collection[str], own: Mapping[str, OwnMetric]) -> tuple[str, ...]:
    """The rewards, the other measures of their quantities, and the user's metrics that call the same function."""
    paths = {own[name].path for name in rewards if name in own}
    columns = {*rewards, *(name for name, metric in own.items() if metric.path in paths)}
    return tuple(sorted(columns.union(*(alike for alike in _SAME_QUANTITY if alike & columns))))
