"""A paper's figure of chosen studies: each one's X-ray, its reference and the systems' reports, with errors marked."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.figures.shown import stored_images
from cxr_curriculum.reporting.pages.errors import ErrorsPlan
from cxr_curriculum.reporting.pages.errors.reading import KINDS, marked, read_systems
from cxr_curriculum.storage import read_table

LONGEST_REPORT = 1500  # characters; what follows is left out, and the figure says how much
# Each kind's ink, and the letter that follows its sentence, for grey print and colour-blind readers.
MARKS = {
    "missed": ("8a5a00", "M"),
    "invented": ("c02a00", "I"),
    "side": ("7a2e8f", "S"),
    "severity": ("00629b", "G"),
    "comparison": ("007a5a", "C"),
}


@dataclass(frozen=True)
class Report:
    author: str
    pieces: list[tuple[str, str]]  # the text, and the kind of its error if it has one
    errors: list[tuple[str, str]]  # in words, with their kinds


@dataclass(frozen=True)
class Example:
    id: str
    pixels: np.ndarray  # of its first view
    reports: list[Report]  # the reference comes first


def _cut(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    kept, room = [], LONGEST_REPORT
    for text, kind in pieces:
        kept += [(text[:room], kind)] if room > 0 else []
        room -= len(text)
    return [*kept, (f" [{-room:,} more characters]", "")] if room < 0 else kept or [("(empty)", "")]


def _row_of(test: pl.DataFrame, study: str, key: str) -> int:
    """The example of this id or, where a study has one for each image, the study's first."""
    for column in ("id", "study_id"):
        if (row := test[column].index_of(study.strip())) is not None:
            return row
    similar = difflib.get_close_matches(study, test["id"].to_list(), n=1)
    advice = f"Did you mean `{similar[0]}`?" if similar else "Copy the ids from errors.html."
    raise UserError(f"`{key}.studies`: `{study}` is not in these systems' test set. {advice}")


def chosen_examples(plan: ErrorsPlan, studies: Sequence[str], key: str) -> list[Example]:
    """`plan` holds one test set, with the systems to show. `key` names the figure's settings in messages."""
    (files,) = plan.sets
    test = read_table(files.examples)
    test = test[list(dict.fromkeys(_row_of(test, study, key) for study in studies))]
    systems, views = read_systems(files, test, plan.uncertain), test["images"].list.first()
    pixels, examples = dict(stored_images(views, plan.images, plan.shards)), []
    for row, (example, reference) in enumerate(test.select("id", "reference").rows()):
        missed = [error for system in systems for error in system.errors[row] if error.kind == "missed"]
        reports = [Report("Reference", _cut(marked(reference, missed)), [])]
        for system in systems:
            errors = system.errors[row]
            text = marked(system.reports[row], [error for error in errors if error.kind != "missed"])
            reports.append(Report(system.name, _cut(text), [(error.words, error.kind) for error in errors]))
        examples.append(Example(example, pixels[views[row]], reports))
    return examples


def legend(examples: Sequence[Example]) -> list[tuple[str, str]]:
    """What each kind of mark among these examples means, with its kind."""
    used = {kind for example in examples for report in example.reports for _, kind in report.errors}
    names = KINDS | {"missed": "Missed by a system"}
    return [(names[kind], kind) for kind in MARKS if kind in used]
