import json
import subprocess
import sys

import polars as pl
import pytest

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.labelling import rules
from cxr_curriculum.labelling.labeller import label_studies, label_texts
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.plan.ingest import labeller_spec

RULES = LabellerSettings(name="rules")
ABSENT_CHEXBERT = LabellerSettings(weights="/absent/chexbert.pth")
LABEL_SCHEMA = dict.fromkeys(OBSERVATIONS, pl.Int8)


def studies(*rows):
    return pl.DataFrame(rows, schema=dict.fromkeys(("study_id", "findings", "impression"), pl.String), orient="row")


def given(*rows):
    # Files order the observations in other ways.
    return pl.from_dicts(rows, schema={"study_id": pl.String} | dict(reversed(LABEL_SCHEMA.items())))


def test_each_distinct_text_is_labelled_once(monkeypatch):
    seen = []
    label_report = rules.label_report
    monkeypatch.setattr(rules, "label_report", lambda text: seen.append(text) or label_report(text))
    labels = label_texts(["No edema.", "Edema.", "No edema. ", "Possible edema.", "Edema.", ""], RULES)
    assert seen == ["No edema.", "Edema.", "Possible edema.", ""]
    assert labels.schema == pl.Schema(LABEL_SCHEMA)
    assert labels["Edema"].to_list() == [0, 1, 0, -1, 1, None]


def test_no_texts_give_no_rows():
    labels = label_texts([], ABSENT_CHEXBERT)
    assert (labels.height, labels.schema) == (0, pl.Schema(LABEL_SCHEMA))


def test_the_rules_and_the_check_import_no_torch():
    program = """
import sys
import cxr_curriculum.plan.ingest
from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.requirements import check_labeller
from cxr_curriculum.labelling.settings import LabellerSettings
try:
    check_labeller(LabellerSettings(weights="/absent/chexbert.pth"))
except UserError:
    pass
assert "polars" not in sys.modules
from cxr_curriculum.labelling.labeller import label_texts
label_texts(["Edema."], LabellerSettings(name="rules"))
assert not {"torch", "transformers"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_rule_depends_on_its_own_labeller_only():
    def spec(**settings):
        return json.loads(labeller_spec("label_studies", LabellerSettings(**settings)))

    assert spec(name="rules") == spec(name="rules", weights="other", batch_size=1)
    assert spec(name="rules")["code"] != spec(name="chexbert")["code"]
    assert spec(weights="other")["values"]["labeller"]["weights"] == "other"


def test_given_labels_win_and_the_labeller_fills_in():
    table = studies(
        ("0123", "No effusion", "Edema"), ("00123", "Edema.", None), ("7", None, "Clear lungs."), ("8", None, " ")
    )
    labels = label_studies(table, given({"study_id": "00123", "Edema": -1}, {"study_id": "9", "Edema": 1}), RULES)
    assert labels.schema == pl.Schema({"study_id": pl.String} | LABEL_SCHEMA)
    assert labels.select("study_id", "Edema", "Pleural Effusion", "No Finding").rows() == [
        ("0123", 1, 0, None),
        ("00123", -1, None, None),
        ("7", None, None, 1),
        ("8", None, None, None),
    ]


@pytest.mark.parametrize("findings", [None, "Edema."])
def test_no_labeller_is_needed_when_no_study_would_use_it(findings):
    table = studies(("1", findings, None), ("2", None, None))
    labels = label_studies(table, given({"study_id": "1", "Fracture": 1}), ABSENT_CHEXBERT)
    assert labels["Fracture"].to_list() == [1, None]


@pytest.mark.parametrize(
    ("text", "effusion"),
    [
        ("No pneumothorax\r\nLarge right effusion\nCardiomegaly", 1),
        ("Pleural effusion: small\nPneumothorax: none", 1),
        ("Lungs are clear. No pneumothorax or\nPleural effusion.", 0),
    ],
)
def test_lines_are_sentences_in_a_report_without_full_stops(text, effusion):
    labels = label_texts([text], LabellerSettings(name="rules"))
    assert labels.select("Pleural Effusion", "Pneumothorax").row(0) == (effusion, 0)
