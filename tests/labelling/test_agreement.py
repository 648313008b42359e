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
from cxr_curriculum.labelling.rules import label_report
from cxr_curriculum.methods.git import examples as gitcxr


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
