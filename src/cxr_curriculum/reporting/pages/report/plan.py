"""All that the page is made from, as the rule hands it to its script. Light to import."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.tables.plan import TablePlan

SHAREABLE_MARK = '<p class="aside">This is the shareable page'  # users' text is escaped, so it cannot spell this


@dataclass(frozen=True)
class Item:
    """A table's Markdown file, or a figure's PNG file."""

    path: Path
    found_digest: str | None = None  # set when it was only found there, and so was not brought up to date

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def narrow(self) -> Path:
        """A figure as it is laid out for a paper's column, which also fits a phone."""
        return self.path.with_suffix(".paper.png")


@dataclass(frozen=True)
class RunFiles:
    system: str
    seed: int
    folder: Path
    duration: Path | None = None  # of a run with a competence curriculum


@dataclass(frozen=True)
class ExampleFiles:
    count: int
    normal_words: tuple[str, ...]
    test: Path
    predictions: list[tuple[str, Path]]  # by system
    scored: list[Item]  # tables of examples with low, middle and high scores
    images: Path
    shards: list[Path]


@dataclass(frozen=True)
class ReportPlan:
    origin: Origin
    tables: list[Item]
    figures: list[Item]
    runs: list[RunFiles]
    examples: ExampleFiles | None
    shareable: bool
    compared: list[TablePlan]  # the tables whose rows are systems
    on_errors_page: list[str]  # the systems that errors.html shows; none where the page does not link to it
    meanings: dict[str, str]  # what each system is
    definitions: dict[str, str]  # of the metrics, by their titles
    source: Path  # holds the dataset's digest
    stand_ins: dict[str, str]  # by the part of the papers' method that each replaces
    settings: dict[str, Any]  # of the data and the scoring
    public: list[str]  # values that look like paths, but that a shareable page may show
