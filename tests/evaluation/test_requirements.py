import subprocess
import sys

import numpy as np
import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.evaluation.requirements import check_selection
from cxr_curriculum.evaluation.tally import tally
from tests.evaluation.made_up import PREDICTION, REFERENCE


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))


def test_both_meteors_stay_empty_with_a_warning_that_names_the_remedy(bare_machine, caplog):
    scores = tally(report_counts([REFERENCE], [PREDICTION], "gitcxr"), "gitcxr").overall()
    assert np.isnan([scores["meteor"], scores["meteor_nltk"]]).all()
    assert scores["bleu4"] == pytest.approx(0.44933, abs=5e-6)
    assert "default-jre" in caplog.text and "nltk.downloader" in caplog.text


def test_coco_cannot_do_without_java(bare_machine):
    with pytest.raises(UserError, match="needs Java"):
        report_counts([REFERENCE], [PREDICTION], "coco")


def test_selection_by_meteor_stops_without_wordnet(bare_machine):
    check_selection("nlg_without_meteor")
    with pytest.raises(UserError, match="WordNet was not found"):
        check_selection("nlg")


def test_planning_tables_imports_nothing_heavy():
    code = "import sys, cxr_curriculum.plan.scores; print({'polars', 'numpy', 'nltk', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"
