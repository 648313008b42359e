import polars as pl
import pytest

from cxr_curriculum.data import summary
from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.text.sections import with_sections
from cxr_curriculum.reporting.tables.dataset_summary import summary_page

STUDIES = pl.DataFrame(
    [
        ("a", "1", "train", "The lungs are clear.", "Normal.", "Cough", None),
        ("b", "1", "train", "Mild edema.", None, None, None),
        ("c", "2", "test", "the lungs  are CLEAR", "Edema.", None, None),
        ("d", "3", "test", "The lungs are not clear.", None, None, None),
        ("e", "3", "test", None, None, None, None),
        ("f", "4", "val", "Mild edema.", None, None, None),
    ],
    schema=dict.fromkeys(
        ["study_id", "patient_id", "split", "findings", "impression", "indication", "history"], pl.String
    ),
    orient="row",
)
IMAGES = pl.DataFrame(
    {
        "study_id": list("aabcdef"),
        "view": ["PA", "<b>|LL", "PA", "PA", None, None, "PA"],
        "view_guessed": [False, False, True, False, False, False, False],
    }
)
LABELS = pl.DataFrame(
    {"study_id": list("abcdef"), **dict.fromkeys(OBSERVATIONS, [None] * 6), "Edema": [0, 1, 1, -1, None, 1]}
).cast(dict.fromkeys(OBSERVATIONS, pl.Int8))
EXCLUSIONS = pl.DataFrame({"id": list("xyz"), "reason": ["empty", "missing", "missing"]})


def tables(studies=STUDIES, exclusions=EXCLUSIONS):
    return {
        "splits": summary.count_splits(studies, IMAGES),
        "views": summary.count_views(studies, IMAGES),
        "sections": summary.count_sections(studies),
        "exclusions": summary.count_exclusions(exclusions),
        "labels": summary.label_prevalence(studies, LABELS),
        "lengths": summary.report_lengths(studies),
        "repeats": summary.repeated_reports(studies),
    }


def test_counts_equal_those_made_by_hand():
    counted = tables()
    assert counted["splits"].rows() == [("train", 1, 2, 3), ("val", 1, 1, 1), ("test", 2, 3, 3)]
    assert counted["views"].rows() == [("PA", 2, 1, 1, 4, 1), ("unknown", 0, 0, 2, 2, 0), ("<b>|LL", 1, 0, 0, 1, 0)]
    assert counted["sections"].rows() == [
        ("findings", 2, 1, 2, 5),
        ("impression", 1, 0, 1, 2),
        ("indication", 1, 0, 0, 1),
        ("history", 0, 0, 0, 0),
        ("findings and impression", 1, 0, 1, 2),
        ("neither of the two", 0, 0, 1, 1),
    ]
    assert counted["exclusions"].rows() == [("missing", 2), ("empty", 1)]


def test_prevalence_counts_positives_among_all_studies():
    assert tables()["labels"].filter(observation="Edema").rows() == [
        ("Edema", "train", 1, 0, 1, 2, 0.5),
        ("Edema", "val", 1, 0, 0, 1, 1.0),
        ("Edema", "test", 1, 1, 0, 3, pytest.approx(1 / 3)),
    ]


def test_lengths_are_over_the_studies_with_the_section():
    lengths = tables()["lengths"].filter(section="findings").select("split", "studies", "mean", "longest")
    assert lengths.rows() == [("train", 2, 3.0, 4), ("val", 1, 2.0, 2), ("test", 2, 4.5, 5)]


def test_repeats_ignore_case_and_punctuation_but_no_word():
    assert tables()["repeats"].rows() == [
        ("findings", "val", 1, 1, 1.0),
        ("findings", "test", 2, 1, 0.5),
        ("impression", "test", 1, 0, 0.0),
        ("both", "val", 1, 1, 1.0),
        ("both", "test", 2, 0, 0.0),
    ]


def test_unknown_headers_are_counted_by_study_even_where_nothing_else_was_found():
    reports = ["BEFUND: Frei.\nBefund: Alt.", "Befund: Erguss.", "FINDINGS: Clear.\nR&D_CODE: 1\nCode: 4", None]
    rows = [{"study_id": str(n), "patient_id": "p", "split": "test", "report": text} for n, text in enumerate(reports)]
    sections = with_sections(Catalogue.of(rows, []).studies, {})
    counts = summary.count_unknown_headers(sections)
    assert counts.rows() == [("BEFUND", "no section", 2), ("CODE", "findings", 1), ("R&D_CODE", "findings", 1)]
    assert summary.header_advice(sections).endswith("does not name: BEFUND (2).")
    page = " ".join(summary_page("ours", tables() | {"headers": counts}, 0, "rules").split())
    assert r"| BEFUND | no section | 2 | | CODE | findings | 1 | | R\&D\_CODE |" in page
    mapped = with_sections(Catalogue.of(rows, []).studies, {"findings": ["Befund"]})
    assert not summary.header_advice(mapped)
    assert summary.count_unknown_headers(sections.drop("unknown_headers")).is_empty()


def test_each_note_on_an_image_is_counted():
    images = pl.DataFrame({"notes": ["no window; image is nearly uniform", None, "image is nearly uniform"]})
    assert summary.count_image_notes(images).rows() == [("image is nearly uniform", 2), ("no window", 1)]


def test_the_page_shows_the_counts_and_no_report_text():
    page = " ".join(summary_page("ours", tables(), 2, "rules").split())
    assert "with the dataset for 2 studies, and from `rules` for 4." in page
    assert "| Edema | 50.0% | 100.0% | 33.3% |" in page
    assert r"| \<b\>\|LL | 1 |" in page
    assert "lungs" not in page


def test_a_test_only_dataset_without_exclusions_has_a_page():
    page = summary_page("ours", tables(STUDIES.with_columns(split=pl.lit("test")), EXCLUSIONS.clear()), 0, "rules")
    assert "| findings | test | 5 | 0 | 0.0% |" in " ".join(page.split())
    assert "names each.\n\nNone." in page
