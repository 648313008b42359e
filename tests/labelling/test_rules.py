import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.labelling.rules import label_report
from cxr_curriculum.methods.findings.claims import PLAIN_NORMAL, PLAIN_STATEMENTS
from cxr_curriculum.methods.git import examples as gitcxr

WIDE, HEART, OPACITY, LESION, EDEMA, CONSOLIDATION, PNEUMONIA, ATELECTASIS = ABNORMAL[:8]
PNEUMOTHORAX, EFFUSION, PLEURAL, FRACTURE, DEVICES = ABNORMAL[8:]

CASES = [
    ("Small left pleural effusion.", {EFFUSION: 1}),
    ("No focal consolidation, pleural effusion, or pneumothorax.", {CONSOLIDATION: 0, EFFUSION: 0, PNEUMOTHORAX: 0}),
    ("The lungs are free of infiltrates.", {OPACITY: 0}),
    ("Cardiomegaly without overt edema.", {HEART: 1, EDEMA: 0}),
    ("No pneumothorax, but there is a small effusion.", {PNEUMOTHORAX: 0, EFFUSION: 1}),
    ("No pneumothorax, stable small effusion.", {PNEUMOTHORAX: 0, EFFUSION: 1}),
    ("No evidence of persistent pneumothorax.", {PNEUMOTHORAX: 0}),
    ("No new opacity concerning for pneumonia.", {OPACITY: 0, PNEUMONIA: 0}),
    ("No opacity consistent with pneumonia.", {OPACITY: 0, PNEUMONIA: 0}),
    ("No displaced rib fractures.", {FRACTURE: 0}),
    ("Pneumothorax is not seen.", {PNEUMOTHORAX: 0}),
    ("The effusion persists and the pneumothorax has resolved.", {EFFUSION: 1, PNEUMOTHORAX: 0}),
    ("The edema has nearly resolved.", {EDEMA: 1}),
    ("Partial resolution of the consolidation.", {CONSOLIDATION: 1}),
    ("A nodule that was not seen on the prior study.", {LESION: 1}),
    ("No significant interval change in the right pneumothorax.", {PNEUMOTHORAX: 1}),
    ("No change in the effusion and no pneumothorax.", {EFFUSION: 1, PNEUMOTHORAX: 0}),
    ("No pneumothorax or change in the effusion.", {EFFUSION: 1, PNEUMOTHORAX: 0}),
    ("Opacity that may reflect atelectasis or pneumonia.", {OPACITY: 1, ATELECTASIS: -1, PNEUMONIA: -1}),
    ("Atelectasis versus scarring.", {ATELECTASIS: -1, OPACITY: 1}),
    ("Pneumonia cannot be excluded.", {PNEUMONIA: -1}),
    ("Cannot exclude a small effusion.", {EFFUSION: -1}),
    ("This does not exclude pneumonia.", {PNEUMONIA: -1}),
    ("No effusion, and pneumonia cannot be excluded.", {EFFUSION: 0, PNEUMONIA: -1}),
    ("Mild pulmonary vascular congestion.", {EDEMA: 1}),
    ("No right effusion. Left effusion.", {EFFUSION: 1}),
    ("No right effusion. Possible left effusion.", {EFFUSION: -1}),
    ("The heart is moderately enlarged.", {HEART: 1}),
    ("The heart is not enlarged.", {HEART: 0}),
    ("The heart is large, the vessels are engorged.", {HEART: 1}),
    ("Mild enlargement of the cardiac silhouette.", {HEART: 1}),
    ("Borderline heart size.", {HEART: -1}),
    ("Heart size is at the upper limits of normal.", {HEART: 0}),
    ("Heart size is normal with enlarged pulmonary arteries.", {HEART: 0}),
    ("Normal heart size and widened mediastinum.", {HEART: 0, WIDE: 1}),
    ("The cardiac and mediastinal contours are unremarkable.", {HEART: 0, WIDE: 0}),
    ("The cardiomediastinal silhouette is unchanged.", {WIDE: -1}),
    ("A hernia behind the heart is enlarged.", {}),
    ("Congestive heart failure.", {EDEMA: 1}),
    ("Pericardial effusion with mass effect.", {}),
    ("A 9 mm nodular opacity.", {OPACITY: 1, LESION: -1}),
    ("Biapical pleural thickening.", {PLEURAL: 1}),
    ("Right hydropneumothorax.", {PNEUMOTHORAX: 1, EFFUSION: 1}),
    ("ET tube ends 3.5 cm above the carina.", {DEVICES: 1}),
    ("The right IJ line has been removed.", {DEVICES: 0}),
    ("Removal of the chest tube with a small pneumothorax.", {DEVICES: 0, PNEUMOTHORAX: 1}),
    ("No pneumothorax after placement of a chest tube.", {PNEUMOTHORAX: 0, DEVICES: 1}),
    ("Left PICC in place, pneumothorax no longer seen.", {PNEUMOTHORAX: 0, DEVICES: 1}),
    ("Portable view. Degenerative endplate changes. Midline trachea.", {}),
]


def mentioned(text):
    return {name: value for name, value in zip(ABNORMAL, label_report(text), strict=False) if value is not None}


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_written_and_generated_text_get_the_right_labels(text, expected):
    assert mentioned(text) == expected
    for generated in (" ".join(r2gen_tokens(text)), gitcxr.target(text, None), gitcxr.target(None, text)):
        assert label_report(generated) == label_report(text)


def test_structured_reports():
    text = "Heart: enlarged. Pneumothorax: none. Pleural effusion: no. Lungs: edema; no mass"
    expected = {HEART: 1, PNEUMOTHORAX: 0, EFFUSION: 0, EDEMA: 1, LESION: 0}
    assert mentioned(text) == mentioned(gitcxr.clean(text)) == expected


def test_a_denial_stops_at_the_findings_marker():
    assert mentioned("impression : no pneumonia findings : small effusion") == {PNEUMONIA: 0, EFFUSION: 1}


@pytest.mark.parametrize(
    ("text", "no_finding"),
    [
        ("The lungs are clear. No effusion.", 1),
        ("A PICC is in place. The lungs are clear.", 1),
        ("No emphysema.", 1),
        ("", 1),
        ("Small effusion.", None),
        ("Possible pneumonia.", None),
        ("Hiatal hernia.", None),
    ],
)
def test_no_finding(text, no_finding):
    assert label_report(text)[-1] == no_finding


def test_a_denial_covers_a_list_of_any_length():
    assert mentioned("No " + "effusion, " * 1000 + "or pneumothorax.") == {EFFUSION: 0, PNEUMOTHORAX: 0}


def test_bests_plain_statements_state_one_finding_each():
    assert [mentioned(text) for text in PLAIN_STATEMENTS] == [{name: 1} for name in ABNORMAL]
    assert label_report(PLAIN_NORMAL) == (None,) * len(ABNORMAL) + (1,)


SHORT_NAMES = "wide heart opacity lesion edema consolidation pneumonia atelectasis pneumothorax effusion pleural"
COLUMN = {name: place for place, name in enumerate(f"{SHORT_NAMES} fracture device normal".split())}
ALLOWED = {"1": [1], "0": [0], "?": [-1], "-": [None], "x": [0, -1, None]}


def read_wordings():
    _, *sections = Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8").split("\n\n")
    kinds = {}
    for section in sections:
        kind, *lines = section.splitlines()
        unescaped = (line.replace(r"\n", "\n").replace(r"\r", "\r").replace(r"\t", "\t") for line in lines)
        kinds[kind.strip("[]")] = [line.split(" | ") for line in unescaped]
    return kinds


WORDINGS = read_wordings()


@pytest.mark.parametrize("spell", [str, str.upper, str.lower])
@pytest.mark.parametrize("kind", WORDINGS)
def test_wordings(kind, spell):
    wrong = []
    for text, expected in WORDINGS[kind]:
        labels = label_report(spell(text))
        for name, value in map(str.split, expected.split(", ")):
            if labels[COLUMN[name]] not in ALLOWED[value]:
                wrong.append(f"{spell(text)!r}: {name} is {labels[COLUMN[name]]}, not {value}")
    assert not wrong


@pytest.mark.parametrize("spell", [str, str.upper])
@pytest.mark.parametrize("width", [12, 20, 33])
def test_wrapping_changes_no_label(spell, width):
    def wrapped(text):
        return textwrap.fill(spell(text), width, break_long_words=False)

    assert [text for text, expected in CASES if mentioned(wrapped(text)) != expected] == []


@pytest.mark.parametrize("marker", ["", "- ", "• ", "1) ", "2. "])
def test_findings_on_lines_of_their_own_keep_apart(marker):
    lines = [text.removesuffix(".") for text, _ in CASES if ". " not in text]
    for first, second in zip(lines, lines[7:] + lines[:7], strict=True):
        assert label_report(f"{marker}{first}\n{marker}{second}") == label_report(f"{first}. {second}."), first


@given(st.text() | st.lists(st.sampled_from(" ".join(text for text, _ in CASES).split())).map(" ".join))
def test_any_text_gets_fourteen_valid_labels(text):
    labels = label_report(text)
    assert len(labels) == len(OBSERVATIONS)
    assert set(labels) <= {1, 0, -1, None}
    assert labels[-1] is None or not {1, -1} & set(labels[:-2])
