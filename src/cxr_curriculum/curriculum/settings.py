"""A curriculum's settings, and the difficulty scores, pacing functions and routes that it can name."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PositiveFloat, PositiveInt, model_validator

from cxr_curriculum.runtime.demands import Demands
from cxr_curriculum.runtime.schema import ImportPath, Name, Section, listed

# Their orders are fixed before training. Those that follow the model are in ROUTES.
ORDERED_ROUTES = ("single", "dynamic", "fuse", "random", "sequential", "fair", "length")


def _word(value: object) -> str:
    word = "no" if value is False else str(value).strip().lower()  # YAML reads a bare `no` as false
    if value is True or not word.isalpha():
        raise ValueError("give one alphabetic word")
    return word


Word = Annotated[str, BeforeValidator(_word)]


def _duration(value: object) -> object:
    if value is None or re.fullmatch(r"[1-9]\d*(\.0|(\.\d+)? ?%)?", str(value)):
        return value
    raise ValueError("give a whole number of steps, or a share of them such as 25%")


class DifficultySettings(Section):
    # d3 counts the sentences that hold none of these words.
    normal_words: Annotated[tuple[Word, ...], Field(min_length=1)] = ("no", "normal", "clear", "stable")
    d4: Literal["mean", "sum"] = "mean"  # whether d4 is a report's mean or summed loss over its tokens
    folds: Annotated[int, Field(ge=2, le=20)] = 2  # of the training patients, for `held_out_loss`; each costs a run


class ScheduleSettings(Section):
    initial_competence: Annotated[float, Field(gt=0, le=1)] = 0.01  # the share of examples in use at the first step
    power: PositiveFloat = 2  # the root that the pacing `root` takes
    # Fill each batch with examples of similar difficulty: until competence is full, or `always`.
    batching: bool | Literal["always"] = True
    replacement: bool = False  # draw each batch afresh from the pool, in place of shuffled epochs
    shared_clock: bool = False  # several curricula all advance at every step, in place of each when it is trained on


class LengthCurriculumSettings(Section):
    bins: PositiveInt = 10  # on the route `length`: the number of bins
    # On the route `length`: the share of the training set that is drawn for each epoch.
    fraction: Annotated[float, Field(ge=0.01, le=1)] = 0.25


class CurriculumDefaults(LengthCurriculumSettings):
    """The section `curriculum` of config.yaml, for the curricula of every method."""

    difficulty: DifficultySettings = DifficultySettings()  # options of d3, d4 and `held_out_loss`
    schedule: ScheduleSettings = ScheduleSettings()  # how the share of examples in use grows
    # T, in steps or as a share of them such as `25%`; null takes it from the baseline's validation curve.
    duration: Annotated[PositiveInt | str | None, Field(union_mode="left_to_right"), BeforeValidator(_duration)] = None
    # On the route `fuse`: whether scores are scaled to [0, 1] before their sum.
    fuse: Literal["scaled", "raw"] = "scaled"


class CurriculumSettings(CurriculumDefaults):
    """An experiment's. With neither scores nor a route, there is no curriculum."""

    # What orders the examples: CMCL's `d1` to `d4`, `d0` (random), `d5` (length), `confidence`, `variability`,
    # `held_out_loss`, `reward_spread`, `swapped` (the pairs of `data.mismatch` last), or your own.
    scores: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()
    # How scores take turns; null means `single` for one and `dynamic` for several; `length` is GIT-CXR's curriculum.
    # Or `fuse`, `random`, `sequential`, `fair`, and without scores `self_paced`, `superloss`, `reducible` or your own.
    route: str | None = None
    reverse: bool = False  # start with the hardest examples
    pacing: str = "root"  # `root` (CMCL's), `linear`, `geometric`, `steps` (four equal rises), or your own
    reweighted: bool = False  # on the route `length`: weight GIT's classifier loss to undo the label shift
    # Values for the `settings` of the route, and of your own scores and pacing function, by their names.
    settings: dict[Name, dict[Name, JsonValue]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.scores)) < len(self.scores):
            raise ValueError("list each of the `scores` once")
        needs_scores = self.route in (None, *ORDERED_ROUTES) and self.route != "length"
        if not self.scores and needs_scores and (self.route or self.reverse or self.pacing != "root"):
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
    def chosen_route(self) -> str | None:
        return self.route or (None if not self.scores else "single" if len(self.scores) == 1 else "dynamic")


class Schedule(ScheduleSettings):
    """As a job is told it. A stored run without one of these keys had its default, so they differ from the user's."""

    batching: bool = True
    batching_ends: bool = False  # at full competence
    replacement: bool = True

    @classmethod
    def of(cls, given: ScheduleSettings) -> Self:
        return cls(**dict(given) | {"batching": bool(given.batching), "batching_ends": given.batching is True})


class CurriculumChoice(Section):
    """What a training job is told of its curriculum. Users do not set this."""

    route: str = "single"
    schedule: Schedule = Schedule()
    pacing: ImportPath = "cxr_curriculum.curriculum.pacing:competence"
    pacing_settings: dict[str, JsonValue] = Field(default_factory=dict)
    reweighted: bool = False
    function: ImportPath | None = None  # of a route that follows the model
    settings: dict[str, JsonValue] = Field(default_factory=dict)  # that function's
    left_out: tuple[int, int] | None = None  # the fold of patients that it does not learn from, and the number of folds


class Probe(CurriculumSettings):
    """Of a run without a curriculum that exists to give difficulty scores. Users do not set this."""

    choice: CurriculumChoice


class Route(Section):
    """`function(step, **settings)`, which returns the rows to learn from and their weights."""

    path: ImportPath  # the function, as `module:function`
    # Its keyword arguments that an experiment may set, with their defaults.
    settings: dict[Name, JsonValue] = Field(default_factory=dict)
    scores: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()  # the difficulty scores that it reads
    paced: bool = False  # whether it reads `step.competence`, which follows `pacing` and `duration`


class SuperLossSettings(Section):
    regularisation: PositiveFloat = 1  # λ: the higher, the nearer all weights stay to 1
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9  # how slowly the running mean of the loss forgets


class ReducibleSettings(Section):
    share: Annotated[float, Field(ge=0.01, le=1)] = 0.1  # of the measured examples, that is learnt from


class Score(Demands):
    """`function(examples, **needs)`, or a CSV file with the columns id and score. Higher is harder.

    A need is one of SCORE_NEEDS, a key of DifficultySettings, or a file that the method prepares.
    """

    path: ImportPath | None = None  # the function, as `module:function`
    needs: tuple[str, ...] = ()  # the function's further arguments, such as `pooled` or `losses`
    # Its keyword arguments that an experiment may set, with their defaults.
    settings: dict[Name, JsonValue] = Field(default_factory=dict)
    file: Path | None = None  # in place of `path`, a CSV file with the columns `id` and `score`
    encoding: str = "utf-8-sig"  # the text encoding of that file

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.file is None):
            raise ValueError("give either `path` or `file`")
        if self.file and self.settings:
            raise ValueError("`settings` go with a function, not with a `file`")
        return self

    @property
    def is_quick(self) -> bool:
        """Whether it takes seconds, by what it needs and declares."""
        asks = self.device == "gpu" or self.memory_mb or self.minutes
        return not asks and set(self.needs).isdisjoint(("regions", "grids", "pixels", *FROM_RUNS))


# `losses` are each report's negative log-likelihood and tokens under the model trained without a curriculum.
# `rewards` are (examples, samples): those of reports drawn from the model that `scst` or `grpo` starts with.
# `held_out` are as `losses`, under models that never saw the patient.
# `history` is (times, examples): each report's loss per token, twice an epoch, in a run without a curriculum.
FROM_RUNS = ("losses", "rewards", "held_out", "history")
SCORE_NEEDS = ("pooled", "regions", "pixels", "probabilities", "labels", *FROM_RUNS)
SCORES = {
    "d0": Score(path=f"{__package__}.difficulty:all_equal"),
    "d1": Score(path=f"{__package__}.difficulty:visual_distance", needs=("pooled", "labels")),
    "d2": Score(path=f"{__package__}.difficulty:visual_uncertainty", needs=("probabilities",)),
    "d3": Score(path=f"{__package__}.difficulty:abnormal_sentences", needs=("normal_words",)),
    "d4": Score(path=f"{__package__}.difficulty:model_loss", needs=("losses", "d4")),
    "d5": Score(path=f"{__package__}.difficulty:report_length"),
    "swapped": Score(path=f"{__package__}.difficulty:swapped"),
    "reward_spread": Score(path=f"{__package__}.difficulty:reward_spread", needs=("rewards",)),
    "held_out_loss": Score(path=f"{__package__}.difficulty:held_out_loss", needs=("held_out",)),
    "confidence": Score(path=f"{__package__}.difficulty:lack_of_confidence", needs=("history",)),
    "variability": Score(path=f"{__package__}.difficulty:variability", needs=("history",)),
}
RESERVED_SCORES = SCORES.keys() - {"confidence", "variability", "swapped"}  # a user's own of these names wins
ROUTE_SETTINGS: dict[str, type[Section]] = {"superloss": SuperLossSettings, "reducible": ReducibleSettings}
ROUTES = {
    "self_paced": Route(path=f"{__package__}.by_loss:self_paced", paced=True),
    "superloss": Route(path=f"{__package__}.by_loss:superloss", settings=dict(SuperLossSettings())),
    "reducible": Route(
        path=f"{__package__}.by_loss:reducible", settings=dict(ReducibleSettings()), scores=("held_out_loss",)
    ),
}
RECORDING = f"{__package__}.by_loss:recording"
SCORE_INPUT = "difficulty_"  # with a score's name, a training's input file of that score
PACINGS = {
    "root": f"{__package__}.pacing:competence",
    "linear": f"{__package__}.pacing:linear",
    "geometric": f"{__package__}.pacing:geometric",
    "steps": f"{__package__}.pacing:steps",
}
