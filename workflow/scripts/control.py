"""Write test reports without learning anything: one constant report, random ones, or the nearest image's."""

from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.evaluation.controls import constant_report, nearest
from cxr_curriculum.evaluation.selection import Selection
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_table


class Control(Task):
    kind: Literal["constant", "random", "nearest"]
    train: Path
    test: Path
    val: Path = Path()
    selection: Selection = "bleu4"
    seed: int = 0
    known: Path | list[Path] = Path()  # pooled features for the training examples, and for the test examples
    asked: Path = Path()
    predictions: Path


def _constant(task: Control, training: pl.DataFrame, test: pl.DataFrame) -> pl.Series:
    validation = read_table(task.val, ["reference"])["reference"].to_list()
    return pl.Series([constant_report(training["reference"].to_list(), validation, task.selection)] * len(test))


def _random(task: Control, training: pl.DataFrame, test: pl.DataFrame) -> pl.Series:
    return training["reference"].gather(np.random.default_rng(task.seed).integers(len(training), size=len(test)))


def _nearest(task: Control, training: pl.DataFrame, test: pl.DataFrame) -> pl.Series:
    """By each example's first image."""
    queries, candidates = (table["images"].list.first().to_numpy() for table in (test, training))
    asked, known = (Inputs.of({"pooled": paths})["pooled"] for paths in (task.asked, task.known))
    return training["reference"].gather(nearest(known, queries, candidates, asked=asked))


def main(task: Control) -> None:
    training, test = read_table(task.train, ["images", "reference"]), read_table(task.test)
    reports = {"constant": _constant, "random": _random, "nearest": _nearest}[task.kind](task, training, test)
    write_table(test.select("id", "study_id", "patient_id", "reference", prediction=reports), task.predictions)
