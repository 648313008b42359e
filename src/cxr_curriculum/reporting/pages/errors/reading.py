"""Each system's reports with their errors, and the sentences that hold them. The page and figures show these."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from cxr_curriculum.data.observations import ABNORMAL, POSITIVE, UNCERTAIN
from cxr_curriculum.data.text.words import split_sentences
from cxr_curriculum.evaluation.clinical import positives
from cxr_curriculum.evaluation.details import details_of
from cxr_curriculum.evaluation.reading.prediction_files import on_test_set
from cxr_curriculum.evaluation.settings import Uncertain
from cxr_curriculum.labelling.rules import label_report
from cxr_curriculum.labelling.rules.comparisons import compares
from cxr_curriculum.labelling.rules.qualifiers import SEVERITY_NAMES, SIDE_NAMES
from cxr_curriculum.reporting.pages.errors import ShownRun, TestSet
from cxr_curriculum.reporting.tables.paper_layout import readable_names
from cxr_curriculum.storage import read_table

# A sentence with errors of several kinds is marked as the first of them.
KINDS = {
    "invented": "Invented",
    "side": "Wrong side",
    "severity": "Wrong severity",
    "comparison": "Compares with an unseen study",
    "missed": "Missed",
}
# A set of subjects is an integer, with a bit for each of ABNORMAL and then one for comparing with an earlier study.
COMPARISON = 1 << len(ABNORMAL)
_DETAILS = {"side": ("sides", SIDE_NAMES), "severity": ("severities", SEVERITY_NAMES)}


class Error(NamedTuple):
    kind: str
    subject: int
    words: str


class Piece(NamedTuple):
    text: str
    subjects: int  # the findings that it states, and whether it compares


@dataclass(frozen=True)
class System:
    """One run's reports, in the order of the test set."""

    run: ShownRun
    name: str
    scores: pl.DataFrame
    reports: list[str]
    findings: list[int]
    errors: list[list[Error]]


@lru_cache(maxsize=100_000)
def _subjects(sentence: str) -> int:
    stated = (value in (POSITIVE, UNCERTAIN) for value in label_report(sentence)[: len(ABNORMAL)])
    return sum(1 << place for place, flag in enumerate([*stated, compares(sentence)]) if flag)


@lru_cache(maxsize=100_000)
def pieces(report: str) -> list[Piece]:
    """The whole report, cut around each sentence that could hold an error."""
    text, start, sought, found = " ".join(report.split()), 0, 0, []
    for sentence in split_sentences(text):
        at = text.index(sentence, sought)
        sought = at + len(sentence)
        if subjects := _subjects(sentence):
            found += [Piece(text[start:at], 0), Piece(sentence, subjects)]
            start = sought
    return [piece for piece in (*found, Piece(text[start:], 0)) if piece.text]


def marked(report: str, errors: Collection[Error]) -> list[tuple[str, str]]:
    """The report's pieces, each with the kind of the error that it holds, or with none."""
    return [
        (text, min((error.kind for error in errors if error.subject & subjects), key=list(KINDS).index, default=""))
        for text, subjects in pieces(report)
    ]


def _stated(labels: pl.Series, uncertain: Uncertain) -> np.ndarray:
    return positives(labels.struct.unnest().select(ABNORMAL), uncertain)


def stated_bits(labels: pl.Series, uncertain: Uncertain) -> list[int]:
    return (_stated(labels, uncertain) @ 2 ** np.arange(len(ABNORMAL))).tolist()


def _errors(
    test: pl.DataFrame, reports: list[str], scores: pl.DataFrame, run: ShownRun, uncertain: Uncertain
) -> list[list[Error]]:
    errors: list[list[Error]] = [[] for _ in reports]
    wanted, written = (_stated(scores[f"{side}_labels"], uncertain) for side in ("reference", "prediction"))
    for kind, wrong in (("missed", wanted & ~written), ("invented", written & ~wanted)):
        for row, place in np.argwhere(wrong).tolist():
            errors[row].append(Error(kind, 1 << place, f"{KINDS[kind]}: {ABNORMAL[place]}"))
    details = details_of(test["reference"]), details_of(reports)
    for kind, (field, names) in _DETAILS.items():
        right, said = (each.struct[field].to_numpy() for each in details)
        for row, place in np.argwhere((right > 0) & (said > 0) & (right != said)).tolist():
            words = f"{KINDS[kind]}: {ABNORMAL[place]} ({names[said[row, place]]}, not {names[right[row, place]]})"
            errors[row].append(Error(kind, 1 << place, words))
    # Only examples for a model that reads the patient's previous study have this column.
    reads_priors = "prior_id" in test.columns and not run.system.startswith("control-")
    for row, report in enumerate(reports):
        if any(piece.subjects & COMPARISON for piece in pieces(report)) and not (
            reads_priors and test["prior_id"][row]
        ):
            errors[row].append(Error("comparison", COMPARISON, KINDS["comparison"]))
    return errors


def read_systems(files: TestSet, test: pl.DataFrame, uncertain: Uncertain) -> list[System]:
    """The runs' reports for the examples in `test`, which may be only some of the test set."""
    whole, scores_in = read_table(files.examples), cache(read_table)
    names, systems = readable_names(run.setting for run in files.runs), []
    for run in files.runs:
        scores = scores_in(run.scores).filter(system=run.system, seed=run.seed)
        written = on_test_set(read_table(run.predictions), run.predictions, whole, files.examples)
        scores, written = (
            test.select("id").join(each, "id", "left", maintain_order="left") for each in (scores, written)
        )
        reports = written["prediction"].to_list()
        findings, errors = (
            stated_bits(scores["prediction_labels"], uncertain),
            _errors(test, reports, scores, run, uncertain),
        )
        systems.append(System(run, names[run.setting], scores, reports, findings, errors))
    return systems
