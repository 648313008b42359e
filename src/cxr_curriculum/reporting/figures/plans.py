"""What figures are drawn from, as rules hand it to their scripts. Light to import."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Origin:
    dataset: str
    preset: str
    demo: bool


@dataclass(frozen=True)
class TrainedRow:
    """A row of Table 4."""

    label: str
    difficulties: tuple[str, ...]
    route: str | None
    curves: list[Path]  # of each seed
    trace: Path  # of the first seed

    @property
    def chooses(self) -> bool:
        """Whether the run takes its batches from several curricula."""
        return len(self.difficulties) > 1 and self.route != "fuse"


@dataclass(frozen=True)
class RowRuns:
    """A trained row of any table."""

    label: str
    folders: list[Path]  # of each seed's run
    baseline: str | None  # the label of the row that it is drawn over

    def files(self, name: str) -> list[Path]:
        return [folder / name for folder in self.folders]


@dataclass(frozen=True)
class Curve:
    key: str  # the setting along the x axis
    label: str
    points: dict[str, float]  # its value, by the `setting` of a table's row
