"""All that a table is made from, as the rule hands it to its script. Light to import."""

from dataclasses import dataclass, field
from pathlib import Path

COMPARISONS = ".comparisons.csv"  # the suffix of the file beside a table that lists its tests


@dataclass(frozen=True)
class Contrast:
    """A setting's value in a row and in its baseline. A grid search has a value for each of its cells."""

    ours: list[str | None]
    theirs: list[str | None]


@dataclass(frozen=True)
class RowPlan:
    setting: str
    system: str
    baseline: str | None = None  # the `setting` that this row is tested against
    columns: dict[str, str] = field(default_factory=dict)
    described_in: dict[str, Path] = field(default_factory=dict)  # columns that take a JSON file's "description"
    contrasts: dict[str, Contrast] = field(default_factory=dict)  # by dotted key
    training: tuple[tuple[Path, ...], ...] = ()  # the examples of a row that was trained here, by cell and seed
    traces: list[Path] = field(default_factory=list)  # of its runs
    family: str = ""  # of its examples
    rewarded: tuple[str, ...] = ()  # the columns that measure what it, or an earlier stage of it, was rewarded on


@dataclass(frozen=True)
class DatasetPlan:
    """A table's rows on one dataset, under one protocol."""

    name: str
    layout: str
    scores: Path
    rows: list[RowPlan]
    # For a `Pair.key` that other tables have too: the table whose correction all of them use, and its count.
    shared: dict[str, tuple[str, int]] = field(default_factory=dict)
    attributes: Path | None = None  # of the studies, for a table with `by`
    tested: bool = True  # false where the rows only repeat another part's, on cut references


@dataclass(frozen=True)
class TablePlan:
    name: str
    title: str
    preset: str
    labeller: str
    datasets: list[DatasetPlan]
    against_published: bool = False
    by_observation: bool = False
    metrics: tuple[str, ...] = ()  # the table's own choice; empty means all that were scored
    lower_is_better: tuple[str, ...] = ()  # those of `extensions.metrics` that fall as reports get better
    by: tuple[str, ...] = ()
    by_in_any_table: tuple[str, ...] = ()  # one table's groups must not give away another's small ones

    def files(self) -> list[str]:
        rows = [row for dataset in self.datasets for row in dataset.rows]
        files = [
            file for row in rows for part in (row.described_in.values(), *row.training, row.traces) for file in part
        ]
        files += [dataset.attributes for dataset in self.datasets if dataset.attributes]
        return [str(file) for file in dict.fromkeys([*(dataset.scores for dataset in self.datasets), *files])]


def no_such_column(table: str, dataset: str, column: str, known: list[str]) -> str:
    return (
        f"`tables.{table}.by`: the dataset {dataset} has no column `{column}`. Choose from {', '.join(known)}. "
        f"A folder's own columns are kept once `datasets.{dataset}.attributes` lists them."
    )
