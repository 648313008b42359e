"""The rule labeller on real reports. Run with -s to see the figures of docs/labels.md."""

import csv
import json

import numpy as np
import pytest

from cxr_curriculum.data.layouts.iu.records import study_id
from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.labelling.labeller import report_text
from cxr_curriculum.labelling.mesh import mesh_labels
from cxr_curriculum.labelling.rules import label_report, lexicon, report_details
from cxr_curriculum.labelling.rules.qualifiers import BOTH, LEFT, MILD, MODERATE, RIGHT, SEVERE
from cxr_curriculum.methods.git import examples as gitcxr

# The codes' qualifiers, and the observations that have none of that kind.
QUALIFIERS = {
    "sides": ({"left": LEFT, "lingula": LEFT, "right": RIGHT, "bilateral": BOTH}, lexicon.MIDLINE),
    "severities": (
        {"mild": MILD, "small": MILD, "moderate": MODERATE, "severe": SEVERE, "large": SEVERE},
        lexicon.UNGRADED,
    ),
}


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def published(row):
    return tuple(int(float(row[name])) if row[name] else None for name in OBSERVATIONS)


def f1(expected, found):
    return 2 * (expected & found).sum() / max(1, expected.sum() + found.sum())


@pytest.fixture(scope="module")
def iu_xray(shared_data):
    return json.loads((shared_data / "iu_xray" / "annotation.json").read_text(encoding="utf-8"))


def agreement(title, expected, found):
    expected, found = (np.array([row[: len(ABNORMAL)] for row in rows]) == 1 for rows in (expected, found))
    print(f"\n{title}: {len(found)} studies, micro-F1 {f1(expected, found):.4f}")
    for name, theirs, ours in zip(ABNORMAL, expected.T, found.T, strict=True):
        print(f"{name}: reference {theirs.sum()}, rules {ours.sum()}, F1 {f1(theirs, ours):.2f}")
    return f1(expected, found)


@pytest.mark.parametrize("held_out", [False, True], ids=["tuning", "held_out"])
def test_agreement_with_mesh_codes(shared_data, iu_xray, held_out):
    test_ids = {study_id(study["id"]) for study in iu_xray["test"]}
    rows = read_rows(shared_data / "iu_xray" / "indiana_reports.csv")
    coded = [(row, mesh_labels(row["MeSH"].split(";"))) for row in rows if (row["uid"] in test_ids) == held_out]
    rows, expected = zip(*((row, labels) for row, labels in coded if labels), strict=True)
    found = [label_report(report_text(row["findings"], row["impression"])) for row in rows]
    assert agreement("MeSH, test" if held_out else "MeSH, the others", expected, found) >= 0.88


def coded_details(codes, field):
    """By observation: its codes' sides together, or their highest severity."""
    (values, without), found = QUALIFIERS[field], {}
    for code in codes:
        given = [values[part] for part in map(str.strip, code.lower().split("/")) if part in values]
        for name, coded in zip(ABNORMAL, mesh_labels([code]) or (), strict=False):
            for value in given if coded and name not in without else ():
                found[name] = found.get(name, 0) | value if field == "sides" else max(found.get(name, 0), value)
    return found


@pytest.mark.parametrize("held_out", [False, True], ids=["tuning", "held_out"])
@pytest.mark.parametrize("field", QUALIFIERS)
def test_agreement_with_the_codes_qualifiers(shared_data, iu_xray, field, held_out):
    test_ids = {study_id(study["id"]) for study in iu_xray["test"]}
    pairs = []
    for row in read_rows(shared_data / "iu_xray" / "indiana_reports.csv"):
        if (row["uid"] in test_ids) == held_out and (coded := coded_details(row["MeSH"].split(";"), field)):
            text = report_text(row["findings"], row["impression"])
            labels, read = label_report(text), getattr(report_details(text), field)
            pairs += [(coded[name], read[at], labels[at] == 1) for at, name in enumerate(ABNORMAL) if name in coded]
    theirs, ours, positive = np.array(pairs).T
    agreed, both = (theirs == ours).sum(), (ours > 0).sum()
    print(
        f"\n{field}: {len(pairs)} coded, {positive.sum()} positive by the rules, {both} with one read, {agreed} agree"
    )
    assert agreed / both >= 0.9 and both / positive.sum() >= 0.85


@pytest.mark.parametrize(
    ("codes", "present"),
    [
        (["normal"], set()),
        (["Cardiomegaly/mild", " pleural  effusion /left"], {"Cardiomegaly", "Pleural Effusion"}),
        (["Thickening/apex/pleura", "Fractures, Bone/ribs"], {"Pleural Other", "Fracture"}),
        (["Thickening/lung", "Pleura/blunted", "Mediastinum/right", "Lung/opacity"], set()),
    ],
)
def test_a_mesh_code_counts_by_its_heading_and_qualifier(codes, present):
    assert mesh_labels(codes) == tuple(int(name in present) for name in ABNORMAL)


@pytest.mark.parametrize("codes", [[], [""], ["No Indexing"]])
def test_a_study_without_codes_has_no_labels(codes):
    assert mesh_labels(codes) is None


@pytest.mark.parametrize(
    "generate", [lambda text: " ".join(r2gen_tokens(text)), lambda text: gitcxr.target(None, text)]
)
def test_real_reports_keep_their_labels_in_a_models_spelling(iu_xray, generate):
    reports = [study["report"] for study in iu_xray["train"]]
    changed = sum(label_report(report) != label_report(generate(report)) for report in reports)
    print(f"\n{changed} of {len(reports)} reports change")
    assert changed <= 0.005 * len(reports)


def test_the_chexpert_labelers_samples(shared_data):
    rows = read_rows(shared_data / "labels" / "chexpert_labeler_samples.csv")
    assert len(rows) == 4
    for row in rows:
        assert label_report(row["Reports"]) == published(row)
