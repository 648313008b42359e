import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.data.text.sections import plain_report, with_sections
from cxr_curriculum.labelling.labeller import label_texts
from cxr_curriculum.labelling.settings import LabellerSettings
from tests.data.ingesting import extract_sections


def labels(text):
    row = label_texts([text], LabellerSettings(name="rules")).row(0, named=True)
    return {name: row[name] for name in ABNORMAL if row[name] is not None}


def stored(**columns):
    studies = Catalogue.of([{"study_id": "s", "patient_id": "p", "split": "test", **columns}], []).studies
    return with_sections(studies, {}).row(0, named=True)


LINES = ["FINDINGS:", "No pneumothorax", "Effusion & nodule <5 mm.", "IMPRESSION:", "Left effusion."]
CLEAN = "\n".join(LINES)
RTF = r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0\fs20 " + r"\par ".join(LINES).replace("No ", r"{\b No}\~") + "}"


@pytest.mark.parametrize(
    "text",
    [
        *(end.join(LINES) for end in ("\\.br\\", "\\.BR\\", "\\X0D\\\\X0A\\", "\\X0D0A\\", "\\.sp 2\\", "~")),
        "\\.br\\\\.in+4\\".join(LINES).replace("&", "\\T\\").replace("No", "\\H\\No\\N\\"),
        "MSH|^~\\&|RIS\rPID|1||7\r" + "\r".join(f"OBX|1|TX|CXR||{line}||||||F" for line in LINES),
        *(end.join(LINES) for end in ("_x000D_\n", "_x000D_\r\n", "_x000d__x000a_", "&#13;&#10;", "&lt;br&gt;")),
        *(end.join(LINES) for end in ("<br>", "<BR />\n", "</p>\n<p class='a'>", "</div><div>")),
        CLEAN.replace("&", "&amp;").replace("<", "&lt;").replace("No ", "No&nbsp;"),
        "<!DOCTYPE html><html><head><title>Edema</title><style>p {top: 0}</style></head><body><!-- edema -->"
        "<h2>FINDINGS:</h2><ul><li><b>No</b> pneumo<i>thorax</i></li><li>Effusion &amp; nodule &lt;5 mm.</li></ul>"
        "<h2>IMPRESSION:</h2><p>Left effusion.<o:p></o:p></p></body></html>",
        "<table><tr><td>FINDINGS:</td><td>No pneumothorax<br>Effusion & nodule <5 mm.</td></tr>"
        "<tr><td>IMPRESSION:</td><td><p>Left effusion.</p></td></tr></table>",
        r"\n".join(LINES),
        f"\x1b[1;32m{CLEAN}\x1b[0m",
        f"<pre>{CLEAN}</pre>",
        RTF,
        "\x0bMSH|^~\\&|RIS\r" + "".join(f"OBX|1|TX|CXR||{line}\r" for line in LINES) + "\x1c\r",
        f"OBX|1|TX|FIND^Findings||{LINES[1]}\rOBX|2|TX|FIND^Findings||{LINES[2]}\rOBX|3|TX|IMP^Impression||{LINES[4]}\r"
        "OBX|4|ED|PDF||^application^pdf^Base64^JVBERi0x",
        *(
            CLEAN.replace("Left", f"{unseen}Left")
            for unseen in ("<s>Edema. </s>", "<del><b>Edema.</b> </del>", "<span style='display: none'>Edema.</span>")
        ),
        f"<div hidden><div>Old.</div>Edema.</div>{CLEAN}",
        *(RTF.replace("Left", f"{unseen}Left") for unseen in (r"{\strike Edema. }", r"\strike Edema. \strike0 ")),
        CLEAN.replace("Left", "<st1:place>Left</st1:place>").replace("pneumothorax", "<term>pneumothorax</term>"),
        f"<findings>{LINES[1]}\n{LINES[2]}</findings><impression>{LINES[4]}</impression>",
        RTF.replace("\\", "\\E\\"),
    ],
)
def test_markup_gives_the_sections_and_labels_of_clean_text(text):
    assert extract_sections(text) == extract_sections(CLEAN)
    assert labels(text) == labels(CLEAN) == {"Lung Lesion": 1, "Pneumothorax": 0, "Pleural Effusion": 1}
    assert stored(findings=text)["findings"] == stored(findings=CLEAN)["findings"]


@pytest.mark.parametrize(
    "text",
    [
        *("Nodule <5 mm, >3 mm.", "a<b and c>d", "<unk> effusion </s>", "PA&LAT; R&D &notable;", "Tip ~3 cm.~4 cm"),
        *(r"L\R base, w\o edema, C:\E\scan", "Pneumothorax: no\nEffusion: large", "Views: 1\nSmoker: N"),
        *("No edema, no effusion\nHeart  normal", "Edema | effusion", "Nodule (1.5 cm).", "Effusion: 1.5 cm deep."),
        *(
            "No pneumothorax, no\neffusion.",
            "Signed [ ] by ___",
            "<s> effusion </s> <s> edema </s>",
            "FINDINGS\n--------\nClear.",
        ),
    ],
)
def test_plain_text_stays_as_it_is(text):
    assert plain_report(text) == text


def test_a_denied_list_in_html_stays_denied():
    text = "No evidence of:<ul><li>Pneumothorax</li><li>Edema</li></ul>"
    assert labels(text) == {"Edema": 0, "Pneumothorax": 0}


PIECES = [
    "{\\rtf1",
    "\\u55357",
    "\\uc",
    "\\'ff",
    "}",
    "\\.sp9\\",
    "\\X",
    "\\",
    "_xD800_",
    "<td>",
    "</tr>",
    "<!--",
    "<![",
    "|",
]
PIECES += [
    "\n",
    "\t",
    "[x]",
    "[ ]",
    " Edema",
    "No",
    ":",
    "---",
    "HAND",
    "CHEST",
    "FINDINGS:",
    "IMPRESSION:",
    ". ",
    "OBX|1|",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_damaged_markup_gives_text_that_can_be_stored(text):
    assert plain_report(text).encode().decode() == plain_report(text)


@pytest.mark.parametrize(
    "text",
    [
        "| Finding | Status |\n|---|---|\n| Pneumothorax | Absent |\n| Effusion | Present |\n| Edema | Absent |",
        "| Finding | Seen | |---|---| | Pneumothorax | No | | Effusion | Yes | | Edema | No |",
        "Finding | Result\n:-- | --:\n**Pneumothorax** | ❌ No\nEffusion | ✅ Yes\nEdema | Not seen",
        "| # | Finding | Seen | Note |\n| 1 | Pneumothorax | N | - |\n| 2 | Effusion | Y | Left |\n| 3 | Edema | N | |",
        "| Finding | Present | Absent |\n|-|-|-|\n| Pneumothorax | | X |\n| Effusion | X | |\n| Edema | | ✓ |",
        "| | Right | Left |\n| Pneumothorax | No | No |\n| Effusion | No | Yes |\n| Edema | - | - |",
        "| Present | Absent |\n|---|---|\n| Effusion | Pneumothorax |\n| | Edema |",
        "| Finding | Seen | Score |\n| Pneumothorax | No | 0.9 |\n| Effusion | Yes | 0.8 |\n| Edema | No | 0.7 |",
        "| Pneumothorax | Effusion | Edema |\n|---|---|---|\n| 0 | 1 | 0 |",
        "| Status | Finding |\n| Absent | Pneumothorax |\n| Present | Effusion |\n| Absent | Edema |",
        "| Finding | Remark |\n|---|---|\n| Pneumothorax | None seen |\n| Effusion | Small, left |\n| Edema | None |",
        "+---+---+\n| Pneumothorax | no |\n+---+---+\n| Effusion | yes |\n+---+---+\n| Edema | no |\n+---+---+",
        "<table><tr><th>Finding<th>Seen<tr><td>Pneumothorax<td>No<tr><td>Effusion<td>Yes<tr><td>Edema<td>No</table>",
        r"{\rtf1 Pneumothorax\cell No\cell\row Effusion\cell Yes\cell\row Edema\cell No\cell\row}",
        *(
            f"Pneumothorax{link}{no}\nPleural effusion{link}{yes}\nEdema{link}{no}"
            for link in (": ", "\t", "    ", " - ", " = ", " ..... ", ",", " | ")
            for yes, no in (("Yes", "No"), ("Y", "N"), ("1", "0"), ("+", "-"), ("true", "false"), ("✓", "✗"))
        ),
        "Pneumothorax\nNo\nPleural effusion\nYes\nEdema\nNo",
        "Finding\n\nSeen\n\nPneumothorax\n\nNo\n\nPleural effusion\n\nYes\n\nEdema\n\nNo",
        "| Finding | Prior | Current |\n| Pneumothorax | Present | Absent |\n| Effusion | No | Yes |\n|Edema|N|N|",
        "Finding\tToday\tPrevious\nPneumothorax\tNo\tLarge\nEffusion\tYes\tNo\nEdema\tNo\tYes",
        "Pneumothorax (-), effusion (+), edema (-)",
        "Pneumothorax: N; Effusion: Y; Edema: N",
        '{"pneumothorax": false, "pleural_effusion": true, "edema": "absent"}',
        "- [ ] Pneumothorax\n- [x] Pleural effusion\n- [ ] Edema",
        "☐ Pneumothorax ☒ Pleural effusion ☐ Edema",
        "Pneumothorax [ ]\nEffusion [X]\nEdema [ ]",
        "Pneumothorax: [ ] Yes [x] No\nEffusion: [x] Yes [ ] No\nEdema: Yes ☐ No ☑",
        "✓ No pneumothorax\n✓ Left effusion\n✓ No edema",
        "**Pneumothorax:** No\n**Effusion:** Yes\n**Edema:** No",
        "Pneumothorax? No\nEffusion? Yes\nEdema? No",
    ],
)
def test_a_table_or_checklist_is_read_by_its_answers(text):
    expected = {"Edema": 0, "Pneumothorax": 0, "Pleural Effusion": 1}
    assert labels(text) == labels(stored(findings=text)["findings"]) == expected
    if "rtf" not in text and "-| |" not in text:
        assert labels(extract_sections(f"FINDINGS:\n{text}\nIMPRESSION: As above.")["findings"]) == expected


@pytest.mark.parametrize(("answer", "value"), [("Yes", 1), ("No", 0), ("Uncertain", -1)])
@pytest.mark.parametrize("row", ["| {} | {} |", "{} - {}"])
def test_each_observation_by_its_own_name(row, answer, value):
    assert labels("\n".join(row.format(name, answer) for name in ABNORMAL)) == dict.fromkeys(ABNORMAL, value)


def test_a_doubt_and_a_blank_in_a_table():
    assert labels("| Edema | ? |\n| Fracture | N/A |\n| Pneumonia | |\n| Heart | Enlarged |") == {
        "Cardiomegaly": 1,
        "Edema": -1,
    }


CHEST = "FINDINGS: Both lungs are clear.\nIMPRESSION: No acute disease."
HAND = "FINDINGS: A fresh fracture.\nIMPRESSION: Fracture."


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"CHEST, TWO VIEWS\n{CHEST}{gap}{title}\n{HAND}"
            for title in ("RIGHT HAND", "Left ankle, 3 views:", "EXAM: XR KNEE", "CT CHEST", "ABDOMEN", "SCAPHOID")
            for gap in ("\n", "\n\n")
        ),
        f"{CHEST}\n\nRIGHT HAND\nHISTORY: Fall.\n{HAND}",
        f"{CHEST}\n\nRIGHT HAND\nIMPRESSION: Fracture.",
        f"{CHEST}\n\nLUMBAR SPINE\nA fresh fracture.",
        f"{CHEST}\nRIGHT HAND: A fresh fracture.",
        "IMPRESSION: No acute disease.\nFINDINGS: Both lungs are clear.\nHAND",
        f"{CHEST} RIGHT HAND {HAND}".replace("\n", " "),
        f"RIGHT HAND\n{HAND}\n\nCHEST PA AND LATERAL\n{CHEST}",
        *(
            f"{title}\n{HAND}\n{chest}\n{CHEST}"
            for title in ("XR ANKLE LEFT 3+ VW", "XR SCAPULA LEFT", "X-RAY NASAL BONES", "Accession 123 XR ANKLE 3+ VW")
            for chest in ("XR CHEST 2 VW", "Accession 124 XR CHEST 2 VW")
        ),
        f"Accession 124 XR CHEST 2 VW\n{CHEST}\nXR SCAPULA LEFT\n{HAND}",
        f"{CHEST}\nCT HEAD: A fresh fracture.",
        f"EXAM: CT HEAD\n{HAND}\n\nEXAM: XR CHEST\n{CHEST}\n\nEXAM: PELVIS\n{HAND}",
        "FINDINGS: Both lungs are clear.\nLEFT WRIST: A fresh fracture.\nIMPRESSION: No acute disease.",
    ],
)
def test_another_examination_is_no_part_of_the_chests(text):
    assert extract_sections(text) == extract_sections(CHEST)
    assert labels(text) == {}


@pytest.mark.parametrize(
    "text",
    [
        "FINDINGS:\nHeart: Normal.\nSinuses: Left costophrenic angle blunted by effusion.\nIMPRESSION: As above.",
        "FINDINGS:\nUpper extremity: Right PICC ends in the SVC.\nLungs: Clear.\nIMPRESSION: As above.",
        "FINDINGS:\nLungs: Clear.\nHead: Chin obscures the apices.\nSmall left effusion.\nIMPRESSION: Effusion.",
        "FINDINGS:\nLeft hand: Overlies the lung base.\nIMPRESSION: As above.",
        "FINDINGS: Lungs clear.\nIMPRESSION:\n1. Nodule, recommend\nCT chest\n2. Small left effusion.",
        "FINDINGS: Lungs clear.\nIMPRESSION:\nNodule, needs follow-up\nCT chest\nSmall left effusion.",
        "FINDINGS: Lungs clear.\nIMPRESSION: Nodule.\nSinuses:\nBlunted on the left.",
    ],
)
def test_a_subheading_or_advice_is_no_other_examination(text):
    assert plain_report(text) == text


def test_another_examination_in_a_column():
    assert stored(impression="No acute disease.\n\nRIGHT HAND\nFracture.")["impression"] == "No acute disease."


def test_a_neighbouring_part_stays_in_the_findings():
    text = "FINDINGS: Clear.\nABDOMEN:\nFree air.\nIMPRESSION: Perforation.\nShoulder: dislocated."
    assert extract_sections(text) == {
        "findings": "Clear. ABDOMEN: Free air.",
        "impression": "Perforation. Shoulder: dislocated.",
    }


@pytest.mark.parametrize(
    "header",
    [
        *("INTERVAL CHANGE FROM LAST EXAM", "Change Since The Last Study", "BEDSIDE LUNG EXAMINATION"),
        *("Change from last exam", "LIMITS OF THE TECHNIQUE", "NOTES ON COMPARISON", "FOLLOW-UP RECOMMENDATIONS"),
        *("CORRELATION WITH CLINICAL HISTORY", "WHAT HAS CHANGED SINCE THE PATIENT WAS LAST SEEN FOR THIS EXAM"),
    ],
)
@pytest.mark.parametrize("gap", [" ", "\n"])
def test_an_unknown_header_stays_whole_whatever_its_last_word(header, gap):
    text = f"FINDINGS: A small effusion.\n{header}:{gap}It has grown.\nIMPRESSION: Effusion."
    assert extract_sections(text)["findings"] == f"A small effusion. {header}: It has grown."


def test_a_long_unknown_header_ends_the_history():
    text = "HISTORY: Cough.\nWHAT THE FILM SHOWS THIS MORNING: Effusion.\nIMPRESSION: Effusion."
    assert extract_sections(text) == {"history": "Cough.", "impression": "Effusion."}
