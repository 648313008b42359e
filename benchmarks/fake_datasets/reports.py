"""Invented reports, with labels that agree with them. No sentence comes from a real report."""

import csv
import gzip
import random
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxr_curriculum.data.observations import NO_FINDING

PRESENT = {
    "Cardiomegaly": "There is {grade} cardiomegaly.",
    "Edema": "There is {grade} pulmonary edema.",
    "Atelectasis": "Atelectasis of {grade} extent lies at the {side} base.",
    "Pleural Effusion": "A {side} pleural effusion blunts the angle.",
    "Support Devices": "A {side} catheter ends {length} cm below the carina.",
}
ABSENT = {
    "Cardiomegaly": "The heart is of normal size.",
    "Edema": "No pulmonary edema.",
    "Pleural Effusion": "No pleural effusion on either side.",
}
UNREMARKABLE = (
    "The upper zones are clear.",
    "The hila and the aortic knob have normal outlines.",
    "No pneumothorax is visible at either apex.",
    "The ribs and the thoracic spine look normal for age.",
    "The trachea keeps its normal course in the midline.",
    "No free gas lies under the diaphragm.",
)
COMPLAINTS = ("cough", "fever", "chest pain", "shortness of breath")


@dataclass(frozen=True)
class Report:
    indication: str
    findings: str
    impression: str
    labels: dict[str, int]


def invent_report(rng: random.Random) -> Report:
    present = [name for name in PRESENT if rng.random() < 0.15]
    words = {
        "grade": rng.choice(("mild", "moderate", "marked")),
        "side": rng.choice(("left", "right")),
        "length": rng.randrange(10, 60) / 10,
    }
    sentences = [PRESENT[name].format_map(words) if name in present else ABSENT.get(name) for name in PRESENT]
    return Report(
        indication=f"___ year old with {rng.choice(COMPLAINTS)}.",
        findings=" ".join([*filter(None, sentences), *rng.sample(UNREMARKABLE, rng.randint(2, 6))]),
        impression=f"{', '.join(present).capitalize()}." if present else "No acute disease in the chest.",
        labels=dict.fromkeys(ABSENT, 0) | dict.fromkeys(present or [NO_FINDING], 1),
    )


def typed_like_mimic(sections: dict[str, str]) -> str:
    """Wrapped at 79 columns, with a space before every line."""
    paragraphs = (textwrap.wrap(f"{header}:  {text}", 78) for header, text in sections.items())
    body = "\n \n".join("\n".join(f" {line}" for line in lines) for lines in paragraphs)
    return f"{'FINAL REPORT':>45}\n{body}\n"


def write_rows(path: Path, header: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """A CSV file, written without the code that reads it. Keys that the header lacks are left out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, header, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
