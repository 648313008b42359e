"""The comparisons that a table makes, each once and under the question that it answers. Light to import."""

from collections.abc import Sequence
from dataclasses import dataclass

from cxr_curriculum.reporting.tables.plan import RowPlan

CHANGE, CONSTANT, IMAGE = QUESTIONS = (
    "Did the change help?",
    "Does the model beat a constant report?",
    "Does the model read the image?",
)
OTHER = "How do the other controls compare?"
SHUFFLED = ".shuffled"


def is_trained(system: str) -> bool:
    """Whether a system's scores vary with a training's seed. All do but the controls, which the bootstrap covers."""
    return not system.startswith("control-")


def is_model(system: str) -> bool:
    return is_trained(system) and not system.endswith(SHUFFLED)


def is_constant(system: str) -> bool:
    return system.startswith("control-constant-")


@dataclass(frozen=True)
class Pair:
    """Two rows that are tested against each other. Of a model and a control, the model comes first."""

    row: RowPlan
    other: RowPlan

    @classmethod
    def of(cls, row: RowPlan, other: RowPlan) -> "Pair":
        return cls(other, row) if is_model(other.system) and not is_model(row.system) else cls(row, other)

    @property
    def key(self) -> str:
        """The same in every table, whatever it calls the rows and whichever is its baseline."""
        return " ".join(sorted([self.row.system, self.other.system]))

    @property
    def question(self) -> str:
        if is_model(self.other.system):
            return CHANGE
        if is_model(self.row.system) and is_constant(self.other.system):
            return CONSTANT
        return IMAGE if self.other.system == self.row.system + SHUFFLED else OTHER


def pairs_of(rows: Sequence[RowPlan]) -> list[Pair]:
    """Each row and its baseline, then each model and the constant report and its own shuffled row, if listed."""
    by_name = {row.setting: row for row in rows}
    pairs = [Pair.of(row, by_name[row.baseline]) for row in rows if row.baseline]
    possible = (Pair(row, other) for row in rows for other in rows if row.family == other.family)
    pairs += [pair for pair in possible if pair.question in (CONSTANT, IMAGE)]
    first: dict[str, Pair] = {}
    for pair in pairs:
        first.setdefault(pair.key, pair)
    return list(first.values())
