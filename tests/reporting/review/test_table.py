import re

import pytest
from scipy.stats import binomtest

from cxr_curriculum.reporting.pages.review.layout import lay_out_review, lay_out_review_for_paper
from cxr_curriculum.reporting.pages.review.ratings import read_returns
from cxr_curriculum.reporting.pages.review.table import EARLIER, review_table
from cxr_curriculum.reporting.tables.latex import to_latex
from cxr_curriculum.reporting.tables.markdown import to_markdown
from tests.reporting.review.made_up import RELEASE, issue, send_back


def table(folder):
    return review_table(read_returns(folder, "iu_xray", "cpu"), {"cnn_hlstm": "first"}, demo=False)


def measured(folder):
    return table(folder).filter(source="measured").to_dicts()


def shares(row):
    return row["baseline_wins"], row["tie"], row["cmcl_wins"]


def test_sides_become_systems_and_published_figures_stand_apart(tmp_path):
    send_back(tmp_path, issue(tmp_path, studies=range(5)), ["left", "right", "left", "left", "tie"])
    ours, *published = table(tmp_path).to_dicts()
    assert (shares(ours), ours["n"], ours["agreement"], ours["note"]) == ((20, 20, 60), 5, None, None)
    interval = binomtest(3, 5).proportion_ci(method="wilson")
    assert (ours["cmcl_wins_low"] / 100, ours["cmcl_wins_high"] / 100) == pytest.approx(tuple(interval))
    assert [(shares(row), row["source"], row["n"]) for row in published] == [
        ((15, 28, 57), "published: CMCL, Table 3", None),
        ((24, 35, 41), "published: CMCL, Table 3", None),
    ]
    layout = lay_out_review(table(tmp_path))
    assert layout.grids[0].rows[0][3] == "60.0 (23.1 to 88.2)"
    assert "Not measured here" in layout.grids[-1].caption
    tex = to_latex(lay_out_review_for_paper(table(tmp_path)), "table3")
    assert "CNN-HLSTM & 15 & 28 & 57" in tex and re.findall(r"\\textbf\{(.*?)\}", tex) == ["60.0"]


def test_p_values_are_corrected_for_the_number_of_models(tmp_path):
    send_back(tmp_path, issue(tmp_path, studies=range(12), models=("a", "b")), ["left", "tie"] * 6)
    assert [row["cmcl_wins_p"] for row in measured(tmp_path)] == [2 * 2 / 64, 1]


def test_agreement_is_over_shared_studies(tmp_path):
    send_back(tmp_path, issue(tmp_path, "ann", [0, 1, 2, 3, 4]), ["left", "left", "tie", "right", "tie"])
    send_back(tmp_path, issue(tmp_path, "bo", [5, 3, 2, 1, 0]), ["tie", "left", "tie", "left", "left"])
    (row,) = measured(tmp_path)
    assert (row["n"], row["studies"], row["raters"], row["shared"], row["agreement"]) == (10, 6, 2, 4, 75)
    assert row["kappa"] == pytest.approx(26 / 42)
    assert lay_out_review(table(tmp_path)).grids[1].rows == [["cnn_hlstm", "4", "75.0", "0.62"]]


@pytest.mark.parametrize(("later", "expected"), [("first", (0, 25, 75)), ("again", (50, 25, 25))])
def test_a_raters_votes_on_a_reissued_page_count_once_and_the_later_stands(tmp_path, later, expected):
    pages = {
        "first": (issue(tmp_path, studies=[0, 1, 2, 4]), ["left", "right", "left", None]),
        "again": (issue(tmp_path, studies=[4, 3, 2, 1, 0]), [None, "tie", None, "left", "right"]),
    }
    for name, (key, choices) in pages.items():
        send_back(tmp_path, key, choices, saved=f"2025-03-0{2 if name == later else 1}T10:00:00.000Z")
    (row,) = measured(tmp_path)
    assert (shares(row), row["n"], row["unrated"], row["repeated"], row["shared"]) == (expected, 4, 1, 2, 0)
    assert "voted again on the same study and reports: 2" in row["note"]


def test_the_releases_keys_and_ratings_give_the_releases_figures():
    row = review_table(read_returns(RELEASE, "demo", "demo"), {}, demo=True).row(0, named=True)
    assert (*shares(row), row["n"], row["unrated"], row["shared"]) == pytest.approx(
        (300 / 7, 100 / 7, 300 / 7, 7, 1, 1)
    )


def test_two_trainings_are_not_pooled(tmp_path):
    first, other = issue(tmp_path), issue(tmp_path, training="other")
    send_back(tmp_path, first, ["left", "right"] * 2)
    send_back(tmp_path, other, ["right", "left"] * 2)
    rows = {row["pages"]: (shares(row), row["note"]) for row in measured(tmp_path)}
    assert rows == {first.page: ((0, 0, 100), None), other.page: ((100, 0, 0), EARLIER)}
    assert "predictions changed: cnn_hlstm (other)." in to_markdown(lay_out_review(table(tmp_path)))


def test_all_that_is_missing_or_left_out_is_counted(tmp_path):
    models = ("cnn_hlstm", "co_attention")
    partial, awaited = issue(tmp_path, models=models), issue(tmp_path, "bo", range(4, 8), models=models)
    for name in ("a.json", "b.json"):
        send_back(tmp_path, partial, ["left", None, "tie", None], name)
    send_back(tmp_path, issue(tmp_path, dataset="demo"), ["left"] * 4)
    rated, unrated = measured(tmp_path)
    assert (shares(rated), rated["n"], rated["unrated"]) == ((0, 50, 50), 2, 0)
    assert (shares(unrated), unrated["n"], unrated["unrated"]) == ((None, None, None), 0, 2)
    assert lay_out_review(table(tmp_path)).notes[:4] == [
        f"Page {partial.page} is incomplete, with 2 of 4 studies unrated.",
        f"Page {partial.page} came back in 2 files that agree, and counts once.",
        f"Page {awaited.page} was issued and has not come back.",
        "Files left out as ratings of another dataset or preset: 1.",
    ]
