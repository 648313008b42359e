"""All that errors.html and a figure of examples are made from, as rules hand it to their scripts. Light to import."""

from dataclasses import dataclass
from pathlib import Path

from cxr_curriculum.evaluation.settings import Uncertain
from cxr_curriculum.reporting.figures.plans import Origin


@dataclass(frozen=True)
class ShownRun:
    setting: str
    system: str
    seed: int
    scores: Path
    predictions: Path
    meaning: str  # a sentence that tells a reader what it is

    @property
    def is_model(self) -> bool:
        """Whether it is no control: it was trained, here or elsewhere, and given each study's own images."""
        return not (self.system.startswith("control-") or self.system.endswith(".shuffled"))


@dataclass(frozen=True)
class TestSet:
    """Runs that wrote reports for the same examples."""

    name: str
    examples: Path
    runs: list[ShownRun]


@dataclass(frozen=True)
class ErrorsPlan:
    origin: Origin
    sets: list[TestSet]
    images: Path
    shards: list[Path]
    labeller: str
    uncertain: Uncertain
    lower_is_better: tuple[str, ...] = ()  # of the user's own metrics

    def files(self) -> list[str]:
        runs = [file for each in self.sets for run in each.runs for file in (run.scores, run.predictions)]
        files = [self.images, *self.shards, *(each.examples for each in self.sets), *runs]
        return list(map(str, dict.fromkeys(files)))
