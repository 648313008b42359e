"""A curriculum's settings, and the difficulty scores and pacing functions that it can name."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from cxr_curriculum.runtime.demands import Demands
from cxr_curriculum.runtime.schema import ImportPath, Section, listed

Route = Literal["single", "dynamic", "fuse", "random", "sequential", "fair", "length"]


def _word(value: object) -> str:
    word = "no" if value is False else str(value).strip().lower()  # YAML reads a bare `no` as false
    if value is True or not word.isalpha():
        raise ValueError("give one alphabetic word")
    return word


Word = Annotated[str, BeforeValidator(_word)]


class DifficultySettings(Section):
    normal_words: Annotated[tuple[Word, ...], Field(min_length=1)] = ("no", "normal", "clear", "stable")
    d4: Literal["mean", "sum"] = "mean"


class ScheduleSettings(Section):
    initial_competence: Annotated[float, Field(gt=0, le=1)] = 0.01
    power: PositiveFloat = 2
    batching: bool = True


class LengthCurriculumSettings(Section):
    bins: PositiveInt = 10
    fraction: Annotated[float, Field(ge=0.01, le=1)] = 0.25  # of the training set, drawn for each of its epochs


class CurriculumDefaults(LengthCurriculumSettings):
    """The section `curriculum` of config.yaml, for the curricula of every method."""

    difficulty: DifficultySettings = DifficultySettings()
    schedule: ScheduleSettings = ScheduleSettings()
    duration: PositiveInt | None = None  # T in steps; default: from the baseline's validation curve
    fuse: Literal["scaled", "raw"] = "scaled"


class CurriculumSettings(CurriculumDefaults):
    """An experiment's. With neither scores nor a route, there is no curriculum."""

    scores: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    route: Route | None = None  # default: single for one score, dynamic for several
    reverse: bool = False  # hardest first
    pacing: str = "root"
    reweighted: bool = False  # on the route `length`: a classifier's loss undoes the choice of examples

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.scores)) < len(self.scores):
            raise ValueError("list each of the `scores` once")
        if not self.scores and self.route != "length" and (self.route or self.reverse or self.pacing != "root"):
            raise ValueError("name the `scores` that order the examples")
        if self.route == "single" and len(self.scores) > 1:
            raise ValueError(
                "the route `single` takes one score; for several choose dynamic, fuse, random or sequential"
            )
        if self.route == "length" and self.pacing != "root":
            raise ValueError("the route `length` has no `pacing`; it is set by `bins` and `fraction`")
        if self.reweighted and self.route != "length":
            raise ValueError("`reweighted` goes with the route `length`")
        return self

    @property
    def chosen_route(self) -> Route | None:
        return self.route or (None if not self.scores else "single" if len(self.scores) == 1 else "dynamic")


class CurriculumChoice(Section):
    """What a training job is told of its curriculum. Users do not set this."""

    route: str = "single"
    schedule: ScheduleSettings = ScheduleSettings()
    pacing: ImportPath = "cxr_curriculum.curriculum.pacing:competence"
    reweighted: bool = False


class Score(Demands):
    """`function(examples, **needs)`, or a CSV file with the columns id and score. Higher is harder.

    A need is one of SCORE_NEEDS, a key of DifficultySettings, or a file that the method prepares.
    """

    path: ImportPath | None = None
    needs: tuple[str, ...] = ()
    file: Path | None = None
    encoding: str = "utf-8-sig"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.file is None):
            raise ValueError("give either `path` or `file`")
        return self

    @property
    def is_quick(self) -> bool:
        """Whether it takes seconds, by what it needs and declares."""
        asks = self.device == "gpu" or self.memory_mb or self.minutes
        return not asks and set(self.needs).isdisjoint(("regions", "grids", "pixels", "losses"))


# `losses` are each report's negative log-likelihood and tokens under the model trained without a curriculum.
SCORE_NEEDS = ("pooled", "regions", "pixels", "probabilities", "labels", "losses")
SCORES = {
    "d0": Score(path=f"{__package__}.difficulty:all_equal"),
    "d1": Score(path=f"{__package__}.difficulty:visual_distance", needs=("pooled", "labels")),
    "d2": Score(path=f"{__package__}.difficulty:visual_uncertainty", needs=("probabilities",)),
    "d3": Score(path=f"{__package__}.difficulty:abnormal_sentences", needs=("normal_words",)),
    "d4": Score(path=f"{__package__}.difficulty:model_loss", needs=("losses", "d4")),
    "d5": Score(path=f"{__package__}.difficulty:report_length"),
}
PACINGS = {
    "root": f"{__package__}.pacing:competence",
    "linear": f"{__package__}.pacing:linear",
    "geometric": f"{__package__}.pacing:geometric",
    "steps": f"{__package__}.pacing:steps",
}
