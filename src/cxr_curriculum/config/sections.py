"""The parts of config.yaml that bring in a user's own code, predictions and tables."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, NonNegativeInt, PositiveInt, model_validator

from cxr_curriculum.curriculum.settings import ORDERED_ROUTES, PACINGS, RESERVED_SCORES, ROUTES, Route, Score
from cxr_curriculum.encoder.registry import KINDS
from cxr_curriculum.evaluation.settings import OwnMetric
from cxr_curriculum.methods.lstm.method import LSTM_MODELS
from cxr_curriculum.methods.lstm.settings import ModelChoice
from cxr_curriculum.runtime.schema import ImportPath, Name, Section, listed
from cxr_curriculum.training.objectives.registry import OBJECTIVES

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]


def _given_as(key: str) -> BeforeValidator:
    """One word stands for a mapping with that one key."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _one_or_more(files: object) -> object:
    return [files] if isinstance(files, str | Path) else files


class OwnCode(Section):
    path: ImportPath  # where it is, as `module:name`


class OwnFunction(OwnCode):
    # Its keyword arguments that an experiment may set, with their defaults.
    settings: dict[Name, JsonValue] = Field(default_factory=dict)


class OwnObjective(OwnFunction):
    needs: tuple[Literal["labels", "attributes"], ...] = ()  # further columns of its `examples` and `training`


class OutsidePredictions(Section):
    """Someone else's predictions, as a row of any table."""

    # A file of ids and predictions, or one for each seed.
    file: Annotated[tuple[Path, ...], BeforeValidator(_one_or_more), Field(min_length=1)]
    tables: Names = ()  # tables that get it as a further row
    views: Literal["sv", "mv"] = "mv"  # which of GIT-CXR's two test sets the ids belong to
    encoding: str = "utf-8-sig"  # the text encoding of the files


class Extensions(Section):
    methods: dict[Name, Annotated[OwnCode, _given_as("path")]] = Field(default_factory=dict)  # subclasses of `Method`
    # Subclasses of `LstmModel`.
    models: dict[Name, Annotated[ModelChoice, _given_as("path")]] = Field(default_factory=dict)
    encoders: dict[Name, Annotated[OwnCode, _given_as("path")]] = Field(default_factory=dict)  # subclasses of `Encoder`
    difficulties: dict[Name, Annotated[Score, _given_as("path")]] = Field(default_factory=dict)  # difficulty scores
    pacing: dict[Name, Annotated[OwnFunction, _given_as("path")]] = Field(default_factory=dict)  # pacing functions
    # Routes that follow the model, as functions of a step.
    routes: dict[Name, Annotated[Route, _given_as("path")]] = Field(default_factory=dict)
    # Losses, as functions of a batch's tokens.
    objectives: dict[Name, Annotated[OwnObjective, _given_as("path")]] = Field(default_factory=dict)
    metrics: dict[Name, OwnMetric] = Field(default_factory=dict)  # metrics of your own
    predictions: dict[Name, OutsidePredictions] = Field(default_factory=dict)  # someone else's predictions

    @model_validator(mode="after")
    def _free_names(self) -> Self:
        """These would be mistaken for the paper's scores and rows, or for other kinds of run."""
        taken = self.difficulties.keys() & {*RESERVED_SCORES, "cl", "baseline", *"abcdefghij"}
        taken |= {*self.models, *self.methods} & {"git", "best", "control", "outside"}
        taken |= self.methods.keys() & LSTM_MODELS
        taken |= self.encoders.keys() & KINDS
        taken |= self.routes.keys() & {*ORDERED_ROUTES, *ROUTES, *self.pacing, *self.difficulties, "none"}
        taken |= self.objectives.keys() & OBJECTIVES
        for name in sorted(taken | (self.pacing.keys() & PACINGS) | (self.methods.keys() & self.models)):
            raise ValueError(f"the name `{name}` is taken; choose another")
        return self


class RowSettings(Section):
    system: str  # an experiment, `NAME.shuffled`, `constant`, `random`, `nearest`, or outside predictions
    name: str | None = None  # the row's name in the column `setting`; null means `system`
    against: str | None = None  # the row that this one is tested against; null means the table's


class TableSettings(Section):
    # The rows, each a system's name or a mapping.
    rows: Annotated[
        tuple[Annotated[RowSettings, _given_as("system")], ...], BeforeValidator(listed), Field(min_length=1)
    ]
    title: str | None = None  # the caption
    against: str | None = None  # the row that the others are tested against
    metrics: Names = ()  # the metrics to show; empty means the usual ones and `scoring.metrics`
    test_on: Names = ()  # further datasets, on which the same trained runs are scored
    # Further columns that describe each row.
    columns: tuple[Literal["model", "curriculum", "difficulties", "route"], ...] = ()
    # Give all rows again under each of these names, with its keys of an experiment laid over theirs.
    conditions: dict[Name, Annotated[dict[str, Any], BeforeValidator(lambda keys: keys or {})]] = Field(default={})
    by: Names = ()  # also score each group of `sex`, `age_band`, `view`, `site` or a column of your own
    across_datasets: bool = False  # train the rows anew on each of `compare_datasets`
    against_published: bool = False  # for a paper's table: put its published rows into the CSV file too
    cut_references: bool = False  # give every row again, untested, on references that are cut and masked as by R2Gen
    by_observation: bool = False  # for a table of one row: give a line for each of the 14 observations

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.by_observation and (len(self.rows) > 1 or self.conditions):
            raise ValueError("`by_observation` takes one row, and no `conditions`")
        if self.by_observation and self.by:
            raise ValueError("`by` and `by_observation` each divide the rows. Make a table for each")
        return self


class ClusterSettings(Section):
    """What a job may ask of a scheduler. None of it changes a result."""

    max_minutes: PositiveInt = 1440  # the longest time that a job asks for
    max_memory_mb: PositiveInt = 32000  # the most memory that a job asks for
    resubmissions: NonNegativeInt = 10  # further retries of a training or tuning, if the profile has `retries`
    gpus: bool = True  # false on a cluster without GPUs
    # Further resources of the jobs that get a GPU, such as `{slurm_partition: gpu}`.
    gpu_resources: dict[str, int | str] = Field(default_factory=dict)


RawExperiments = dict[Any, Any]  # checked against each one's method, in `experiments`
