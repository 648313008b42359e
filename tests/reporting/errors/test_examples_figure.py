import contextlib
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.details import agreement
from cxr_curriculum.plan.errors import errors_plan, examples_plan
from cxr_curriculum.reporting.pages.errors.figure import LONGEST_REPORT, _cut, chosen_examples
from cxr_curriculum.reporting.pages.errors.reading import read_systems
from cxr_curriculum.storage import read_table
from tests.reporting.errors.made_up import CASES, ODD_ID, configured, write_results
from tests.reporting.made_up_results import HOSTILE
from tests.scripts import script

PAPER = r"\documentclass[twocolumn]{article}\usepackage{graphicx,xcolor}\begin{document}\input{mine}\end{document}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with contextlib.chdir(made := tmp_path_factory.mktemp("examples")):
        write_results(6)
    return made


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def chosen(**figure):
    config = configured(mine=figure)
    return chosen_examples(examples_plan(config, "demo", "mine"), config.example_figures["mine"].studies, "mine")


def text_of(pdf):
    return " ".join(subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True).stdout.decode().split())


def test_studies_come_in_the_order_given_with_their_images_and_marks():
    both, side = chosen(studies="both, side")
    assert (both.pixels[0, 0], side.pixels[0, 0]) == (55, 40)
    assert [report.author for report in both.reports] == ["Reference", "CNN-HLSTM", "NIC"]
    marks = [[kind for _, kind in report.pieces if kind] for report in (*both.reports, side.reports[2])]
    assert marks == [["missed"], [], ["invented", "comparison"], ["side"]]


def test_errors_are_those_that_the_tables_count():
    files = errors_plan(configured(), "demo").sets[0]
    nic = read_systems(files, read_table(files.examples), "negative")[1]
    for kind in ("side", "severity"):
        agreed, stated = agreement(
            nic.scores["reference_details"], nic.scores["prediction_details"], f"{kind}_accuracy"
        )
        assert sum(error.kind == kind for own in nic.errors for error in own) == stated.sum() - agreed.sum() == 1


def test_a_model_that_was_shown_the_previous_study_may_compare():
    files = errors_plan(configured(), "demo").sets[0]
    test = read_table(files.examples).filter(id="both")
    for prior, errs in (("earlier", False), (None, True)):
        nic = read_systems(files, test.with_columns(prior_id=pl.lit(prior, pl.String)), "negative")[1]
        assert any(error.kind == "comparison" for error in nic.errors[0]) == errs


def test_a_report_that_is_too_long_says_what_is_left_out():
    assert _cut([("x" * LONGEST_REPORT, ""), ("abc", "side")])[1:] == [(" [3 more characters]", "")]


@pytest.mark.parametrize(
    ("figure", "message"),
    [
        ({"studies": ["sied"]}, "`sied` is not in these systems' test set. Did you mean `side`"),
        ({"studies": [1]}, "put each id in quotes"),
        ({"studies": ["1"], "systems": ["best"]}, "shows no `best`. Choose from cnn_hlstm, nic"),
        ({"studies": ["1"], "systems": ["nic", "git-mv"]}, "different test sets"),
    ],
)
def test_mistakes_are_named(figure, message):
    with pytest.raises((UserError, SystemExit), match=message):
        chosen(**figure)


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_both_forms_hold_the_reports_as_text():
    plan = examples_plan(configured(mine={"studies": list(CASES), "systems": ["nic", "constant"]}), "demo", "mine")
    script("draw_examples")(plan, list(CASES), *map(Path, ("mine.pdf", "mine.tex", "mine-xrays.pdf")))
    Path("paper.tex").write_text(PAPER)
    made = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True, errors="replace")
    assert made.returncode == 0 and "Overfull" not in made.stdout, made.stdout
    for text in map(text_of, ("mine.pdf", "paper.pdf")):
        assert "(left, not right)" in text and "Constant report:" in text and "Generated demo data" in text
        assert HOSTILE[:33] in text and ODD_ID[:5] in text
