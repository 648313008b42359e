"""The columns that tables share: their order, and their names in print."""

from collections.abc import Iterable

NAMING = {
    "setting": "Setting",
    "observation": "Observation",
    "difficulties": "Difficulties",
    "route": "Route",
}
METRICS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "meteor": "METEOR",
    "meteor_nltk": "NLTK METEOR",
    "rouge_l": "ROUGE-L",
    "f1_macro": "F1 macro",
    "f1_micro": "F1 micro",
    "f1_micro5": "F1 micro-5",
    "f1_example": "F1 example",
    "f1_abnormal": "F1 abnormal",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
}
DESCRIPTIVE = {"support": "Support", "distinct": "Distinct", "length": "Length"}
CIRCUMSTANCES = {
    "seeds": "Seeds",
    "n": "n",
    "dataset": "Dataset",
    "preset": "Preset",
    "protocol": "Protocol",
    "encoder": "Encoder",
    "description": "Model",
    "labeller": "Labeller",
    "uncertain": "Uncertain labels",
    "meteor_kind": "Which METEOR",
}
MEASURED = "measured"
_ORDER = [
    *NAMING,
    "model",
    "curriculum",
    "source",
    *METRICS,
    *DESCRIPTIVE,
    *CIRCUMSTANCES,
    "note",
    "system",
    "baseline",
]


def in_order(columns: Iterable[str]) -> list[str]:
    """What is read first comes first; spreads, intervals and tests follow in the order given."""
    return sorted(columns, key=lambda name: _ORDER.index(name) if name in _ORDER else len(_ORDER))
