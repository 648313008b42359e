import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_curriculum.data.catalogue import SECTIONS, Catalogue, with_addenda
from cxr_curriculum.data.headers import HEADERS
from cxr_curriculum.data.text.lines import unwrap
from cxr_curriculum.data.text.sections import parse_report, with_sections
from cxr_curriculum.data.text.words import split_sentences
from tests.data.ingesting import extract_sections

WRAPPED_REPORT = """\
 WET READ: ___ ___ 9:15 PM
  No change.
 ______________________________________________________________________________
                                 FINAL REPORT
 EXAMINATION:  CHEST (PA AND LAT)

 CLINICAL HISTORY:  ___F, smoker.

 REASON FOR EXAM:  Cough  // eval for pneumonia

 COMPARISON:  ___

 FINDINGS:

 Two things have changed since the prior
 examination: the tube and a small effusion.

 IMPRESSION:

 AP CHEST: Small effusion.

 RECOMMENDATION(S):  Repeat in a week.
"""


def test_a_wrapped_report():
    assert extract_sections(WRAPPED_REPORT) == {
        "history": "___F, smoker.",
        "indication": "Cough // eval for pneumonia",
        "findings": "Two things have changed since the prior examination: the tube and a small effusion.",
        "impression": "AP CHEST: Small effusion.",
    }


def test_headers_within_a_line_and_crlf():
    text = "History: cough.\r\nFindings: Tube tip 3.5 cm above the carina. Impression: No pneumothorax."
    assert extract_sections(text) == {
        "history": "cough.",
        "findings": "Tube tip 3.5 cm above the carina.",
        "impression": "No pneumothorax.",
    }


@pytest.mark.parametrize(
    ("text", "sections"),
    [
        ("IMPRESSION: Normal.", {"impression": "Normal."}),
        ("FINDINGS: ___.\nIMPRESSION: None", {"impression": "None"}),
        ("FINDINGS AND IMPRESSION: Normal.", {"impression": "Normal."}),
        ("Findings\nClear.\n\nConclusion\nNormal.", {"findings": "Clear.", "impression": "Normal."}),
        ("impression : normal findings : clear", {"impression": "normal", "findings": "clear"}),
        ("HISTORY: Cough\n PA AND LATERAL CHEST: Clear.", {"history": "Cough", "findings": "Clear."}),
        ("PORTABLE CHEST, ___: Clear.", {"findings": "Clear."}),
        (
            "FINDINGS: Frontal view: clear. Lateral view: clips.",
            {"findings": "Frontal view: clear. Lateral view: clips."},
        ),
        ("FINDINGS:\nAP VIEW: Clear.\nLATERAL VIEW: Clips.", {"findings": "AP VIEW: Clear. LATERAL VIEW: Clips."}),
        ("FINDINGS:\nLUNGS: Clear.\nOTHER FINDINGS: Clips.", {"findings": "LUNGS: Clear. OTHER FINDINGS: Clips."}),
        ("Findings: Two new findings: edema, clips.", {"findings": "Two new findings: edema, clips."}),
        ("FINDINGS: Old.\nFINDINGS: New.\nFINDINGS:\nADDENDUM: Called.", {"findings": "New."}),
        ("The lungs are clear.", {}),
        ("", {}),
    ],
)
def test_sections(text, sections):
    assert extract_sections(text) == sections


def test_the_users_own_headers():
    headers = {"findings": ["Befund:"], "impression": ["Résumé (court)"], "other": ["Signed by"], "history": ["Exam"]}
    text = "Exam: Husten\nBEFUND: Frei.\nRÉSUMÉ  (court) : Normal.\nSigned by: X"
    assert extract_sections(text, headers) == {"history": "Husten", "findings": "Frei.", "impression": "Normal."}


@pytest.mark.parametrize("piece", [":", " ", "\n", "AP ", "findings:", "lateral chest:"])
def test_long_runs(piece):
    assert extract_sections(piece * 5_000 + "\nIMPRESSION: Normal.")["impression"] == "Normal."


NAMES = [spelling for names in HEADERS.values() for name in names for spelling in (name, name.upper())]
PIECES = st.sampled_from(NAMES) | st.sampled_from([":", ": ", " ", ".", "\n", "\r\n", "PA VIEW"]) | st.text(max_size=5)


@given(st.text() | st.lists(PIECES, max_size=40).map("".join), st.lists(st.text(max_size=5), max_size=2))
def test_extraction_never_raises_and_invents_no_text(text, extra):
    sections = extract_sections(text, {"history": extra})
    assert sections.keys() <= set(SECTIONS)
    for body in sections.values():
        letters = iter(text)
        assert body
        assert all(letter in letters for letter in body if letter.isalnum())
    assert sum(map(str.isalnum, "".join(sections.values()))) <= sum(map(str.isalnum, text))


@given(
    st.dictionaries(
        st.sampled_from(SECTIONS), st.from_regex(r"[xyzé]{1,9}([ .,]{1,2}[xyz3]{1,9}){0,5}\.", fullmatch=True)
    ),
    st.sampled_from([" ", "\n", "\r\n\r\n "]),
    st.data(),
)
def test_written_sections_are_found_again(sections, separator, data):
    spell = data.draw(st.sampled_from([str.upper, str.lower, str.title]))
    parts = [f"{spell(data.draw(st.sampled_from(HEADERS[name])))}: {body}" for name, body in sections.items()]
    assert extract_sections(separator.join(parts)) == {name: " ".join(body.split()) for name, body in sections.items()}


@pytest.mark.parametrize(
    ("ending", "impression"),
    [
        ("Communication of Findings: paged.", "Effusion. Communication of Findings: paged."),
        ("END OF IMPRESSION:\nDr X", "Effusion."),
        ("Electronically signed by: Dr X", "Effusion."),
    ],
)
def test_a_closing_block_replaces_no_section(ending, impression):
    sections = extract_sections(f"FINDINGS: Large effusion.\nIMPRESSION: Effusion.\n{ending}")
    assert sections == {"findings": "Large effusion.", "impression": impression}


FOUND, CONCLUDED = "Large left effusion. Heart size normal.", "Left effusion."
BOTH = {"findings": FOUND, "impression": CONCLUDED}
REPORT = f"FINDINGS: {FOUND}\nIMPRESSION: {CONCLUDED}\n"
LATER = "FINDINGS: Phoned to the ward at 10:30.\nIMPRESSION: Unchanged.\n"


@pytest.mark.parametrize(
    "header",
    [
        *("ADDENDUM:", "Addendum", "*** ADDENDUM ***", "ADDENDUM #2 (3/4/2020 10:15):", "Addendum by Dr X on 3 May"),
        *("FINAL ADDENDUM", "AMENDED REPORT", "Correction:", "SUPPLEMENTARY REPORT:", "--- Addendum 1 ---"),
        *("This report has been amended.", "WET READ:", "PRELIMINARY REPORT", "UPDATE:"),
    ],
)
def test_an_addendum_replaces_nothing_from_below_or_above(header):
    assert extract_sections(f"{REPORT}\n{header}\n{LATER}") == BOTH
    assert extract_sections(f"{header}\n{LATER}______\nFINAL REPORT\n{REPORT}\n{header}\n{LATER}") == BOTH
    assert extract_sections(f"{header}\n{LATER}\n{REPORT}") == BOTH
    assert extract_sections(f"IMPRESSION: {CONCLUDED}\n{header}\n{LATER}") == {"impression": CONCLUDED}
    assert extract_sections(f"{header}\n{LATER}ORIGINAL REPORT\nIMPRESSION: {CONCLUDED}") == {"impression": CONCLUDED}


@pytest.mark.parametrize(
    "header",
    [
        *("IMPRESSION AND RECOMMENDATIONS", "Impression/Plan", "Conclusion & recommendation(s)", "IMPRESSION(S)"),
        *("FINAL IMPRESSION", "Radiologist's impression", "IMPRESSION OF THE CHEST FILM", "Opinion", "SUMMARY"),
        *("CONCLUSIONS, COMMENTS AND ADVICE", "FINDINGS/ IMPRESSION", "IMPRESSON", "IMPERSSION", "MPRESSION"),
        *("Assessment and plan", "Impression and next steps", "RECOMMENDATIONS / IMPRESSION"),
    ],
)
def test_compound_and_misspelt_headers_of_the_impression(header):
    assert extract_sections(f"FINDINGS: {FOUND}\n{header}: {CONCLUDED}") == BOTH


@pytest.mark.parametrize(
    "header",
    [
        *("CHEST", "Chest", "THORAX", "CHEST, TWO VIEWS", "PORTABLE AP CHEST RADIOGRAPH, ___ AT 10:30 AM", "REPORT"),
        *("Observations", "TECHNIQUE AND FINDINGS", "CHEST FINDINGS", "FINDNGS", "FINIDNGS", "REFERENCE FINDINGS"),
        *("CHEST X-RAY 2 VIEWS", "SINGLE BEDSIDE EXAMINATION OF THE CHEST", "FRONTAL SEMI-UPRIGHT", "ONE VIEW"),
    ],
)
@pytest.mark.parametrize("gap", ["\n\n", "\n"])
def test_findings_under_other_headers_stay_out_of_the_context(header, gap):
    text = gap.join(["HISTORY: Cough.", f"{header}: {FOUND}", f"IMPRESSION: {CONCLUDED}"])
    assert extract_sections(text) == {"history": "Cough."} | BOTH


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("findings", "finding findins findindgs findgings findngs findnings finidngs"),
        ("findings", "chest,_two_views portable pa_and_lat lateral_and_ap frontal_upright bone_window ribs two_views"),
        ("impression", "impresson imprression imoression impressoin imprssion impresion impession findings/impression"),
        ("indication", "idication ndication reason_for_examination clinical_indication"),
        ("history", "clinical_information patient_history brief_history"),
        (None, "comparision comparsion comparrison comparisions comparison_film comparison_exam reference_exam date"),
        (None, "comment wetread wet_read pfi recommendation(s) notification type_of_examination exam technique"),
    ],
)
def test_the_headers_of_mimic_cxr(kind, names):
    for name in names.replace("_", "\xa0").upper().split(" "):
        report = parse_report(f" EXAMINATION: Chest.\n \n {name}: Old fracture.")
        assert not report.unknown_headers, name
        assert {key: text[-13:] for key, text in report.sections.items()} == ({kind: "Old fracture."} if kind else {})


def test_organs_open_the_findings_and_stay_in_them():
    text = "INDICATION: Cough\nLUNGS AND PLEURA: Clear\nHeart: Enlarged\nIMPRESSION:\nCHEST: Large heart.\nRIBS: Whole."
    assert extract_sections(text) == {
        "indication": "Cough",
        "findings": "LUNGS AND PLEURA: Clear. Heart: Enlarged",
        "impression": "CHEST: Large heart. RIBS: Whole.",
    }


@pytest.mark.parametrize(
    ("opening", "listed"), [("BEFUND: ", "BEFUND"), ("Befund\n", "BEFUND"), ("", "(a paragraph without a header)")]
)
def test_text_under_an_unknown_header_or_none_is_no_context_and_is_listed(opening, listed):
    report = parse_report(f"HISTORY: Cough.\n\n{opening}{FOUND}\n\nIMPRESSION: {CONCLUDED}\nCode: 4.\nDr Who: told.")
    assert report.sections == {"history": "Cough.", "impression": f"{CONCLUDED} Code: 4. Dr Who: told."}
    assert report.unknown_headers == {listed: "no section", "CODE": "impression"}


@pytest.mark.parametrize(
    "body",
    [
        f"\nComparison: film of last week.\n{FOUND}",
        f" Comparison: None. {FOUND}",
        f"\nComparison: CT from an outside hospital.\n{FOUND}",
        " Large left effusion.\nCOMPARISON: None.\nPA VIEW: Heart size normal.",
        f"\nComparison:\n{FOUND}",
        f"\nTECHNIQUE: Low dose, 120 kVp\nCOMPARISON: 3/4/2020\n\n{FOUND}",
        " Large left effusion.\nComparison: outside film.\nHeart size normal.",
        " Large left effusion.\nRecommendation: drain it.\nHeart size normal.",
        " Large left effusion. Comparison: none. Heart size normal.",
        f" {FOUND}\nTECHNIQUE: Chest. Low dose.\nVIEWS: 2",
        f" {FOUND}\nTECHNIQUE: Chest.\nPA AND LATERAL: Taken standing.",
        f" {FOUND}\nAP VIEW: 1 image",
        f" {FOUND}\nRECOMMENDATIONS:\n1. Drain.\n2. Repeat.",
    ],
)
def test_an_aside_neither_cuts_nor_replaces_the_findings(body):
    assert extract_sections(f"FINDINGS:{body}\nIMPRESSION: {CONCLUDED}") == BOTH


def test_a_history_within_the_findings_takes_only_its_own_line():
    text = f"FINDINGS:\nHistory: Cough.\n{FOUND}\nIMPRESSION: {CONCLUDED}"
    assert extract_sections(text) == {"history": "Cough."} | BOTH


def test_findings_that_come_again_after_a_whole_report_replace_nothing_unless_final():
    assert extract_sections(REPORT + LATER) == extract_sections(f"{LATER}FINAL REPORT\n{REPORT}") == BOTH


@pytest.mark.parametrize("title", ["CHEST, TWO VIEWS:", "PORTABLE CHEST: 3/4/2020", "CHEST RADIOGRAPH"])
def test_a_title_takes_nothing_from_the_sections_below_it(title):
    text = f"{title}\n\nHISTORY: Cough.\nFever. Smoker.\n\nCOMPARISON: Outside CT.\n\nIMPRESSION: Normal."
    assert extract_sections(text) == {"history": "Cough. Fever. Smoker.", "impression": "Normal."}


def test_a_count_of_views_is_no_finding():
    assert extract_sections("CHEST: 2 views\nVIEWS: 2\nIMPRESSION: Normal.\nViews: PA") == {"impression": "Normal."}


def test_two_headers_of_one_section_are_joined():
    assert extract_sections("HISTORY: Smoker\nCLINICAL DETAILS: Cough.") == {"history": "Smoker. Cough."}


@pytest.mark.parametrize(
    "style",
    [
        *("{} - ", "{} – ", "{}—", "{}-", "{} -- ", "{}. ", "{}; ", "{} ", "{}:- ", "{}： ", "{} = ", "{}.\n", "[{}] "),
        *("**{}:** ", "**{}**: ", "**{}**\n", "## {}\n", "=== {} ===\n", "{}\n--------\n", "1. {}: ", "<{}>\n"),
    ],
)
@pytest.mark.parametrize("case", [str.upper, str.title])
def test_header_styles(style, case):
    findings, impression = (style.format(case(name)) for name in ("findings", "impression"))
    assert extract_sections(f"{findings}{FOUND}\n{impression}{CONCLUDED}") == BOTH


@pytest.mark.parametrize(
    "text",
    [
        "Effusion. Findings - as above - were phoned through.",
        "Effusion.\nFINDINGS DISCUSSED WITH: the ward.",
        "THE APPEARANCE OF THE CHEST IS AS BEFORE, WITH NO NEW OR ACUTE\nFINDINGS.",
        "A small left effusion has appeared, and these findings were\nreported by the resident to\nDr. Smith.",
        "Nodule. Verified by CT. Correction of the scoliosis is unchanged.",
        "Narrow trachea. Compression: mild.",
        "Effusion.\nHistory of lymphoma is noted.",
    ],
)
def test_prose_is_no_header(text):
    assert extract_sections(f"FINDINGS: {FOUND}\nIMPRESSION: {text}") == BOTH | {"impression": " ".join(text.split())}


def stored(**columns):
    studies = Catalogue.of([{"study_id": "s", "patient_id": "p", "split": "test", **columns}], []).studies
    return with_sections(studies, {}).row(0, named=True)


@pytest.mark.parametrize("gap", ["\n", " ", "\n\n"])
@pytest.mark.parametrize(
    "signature",
    [
        "Electronically signed by XXXX XXXX MD on 3/4/2020 10:15",
        "This report was electronically signed by A. Smith.",
        "*** Dictated and approved by A. Smith ***",
        "Reported by Dr Smith, Consultant Radiologist\nGMC 1234567",
        *("Signed on 3/4/2020", "Report approved on 3 May by X", "Interpreting Physician: X", "/s/ A. Smith"),
        "I have personally reviewed the images and agree with the report.",
        "\nAnn B. Smith, M.D.",
        "\nDr A Smith",
    ],
)
def test_a_signature_is_left_out_of_free_text_and_of_a_column(gap, signature):
    assert extract_sections(REPORT.strip() + gap + signature) == BOTH
    assert stored(impression=CONCLUDED + gap + signature)["impression"] == CONCLUDED


@pytest.mark.parametrize(
    "lines",
    [
        ["No pneumothorax", "Large left effusion"],
        ["no pneumothorax", "large left effusion"],
        ["No pneumothorax", "large left effusion"],
        ["NO PNEUMOTHORAX", "EFFUSION ON THE LEFT", "ET TUBE IN PLACE."],
        ["No pneumothorax", "5 mm nodule", "PICC in place"],
        ["- no pneumothorax", "- effusion"],
        ["1. No pneumothorax", "2. Effusion"],
        ["Pneumothorax: no", "Effusion: large"],
        ["No focal consolidation, pneumothorax or displaced fracture is seen today", "Large left effusion."],
        ["NO FOCAL CONSOLIDATION, PNEUMOTHORAX OR DISPLACED FRACTURE IS SEEN TODAY", "LARGE LEFT EFFUSION"],
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\n\n"])
def test_one_finding_to_a_line_is_one_sentence_each(lines, end):
    text = end.join(lines)
    findings = stored(report=f"FINDINGS:{end}{text}{end}IMPRESSION:{end}As above")["findings"]
    assert findings == stored(findings=text)["findings"] == ". ".join(lines)
    assert len(split_sentences(findings)) == len(lines)


PROSE = (
    "There is no focal consolidation, large pleural effusion or pneumothorax. The right internal jugular Swan-Ganz "
    "catheter and left PICC end 3.5 cm below the carina, near T7. No free air, displaced fracture or new "
    "pulmonary nodule since ___. Told to Dr. Smith at 10:30."
)


@pytest.mark.parametrize("text", [PROSE, PROSE.upper(), PROSE.lower()])
def test_wrapped_prose_is_joined_at_any_width(text):
    for width in range(40, 121):
        assert extract_sections(textwrap.fill(f"FINDINGS: {text}", width, break_on_hyphens=False)) == {"findings": text}
        assert unwrap(textwrap.fill(text, width, break_on_hyphens=False)) == text


def test_a_denied_list_stays_one_sentence():
    text = "No evidence of:\n- pneumothorax\n- effusion\nLarge heart"
    assert unwrap(text) == "No evidence of: - pneumothorax, - effusion. Large heart"


def test_an_addendum_that_counts_is_a_sentence_of_its_own_and_older_tables_have_none():
    texts = {"impression": "No pneumothorax", "addendum": "Large effusion\nOld fracture", "addendum_counts": True}
    studies = Catalogue.of([{"study_id": "s", "patient_id": "p", "split": "test", **texts}], []).studies
    assert with_addenda(with_sections(studies, {}))["impression"][0] == "No pneumothorax. Large effusion. Old fracture"
    older = studies.drop("addendum", "addendum_counts")
    assert with_addenda(with_sections(older, {}))["impression"][0] == "No pneumothorax"
