"""`f1_abnormal_given`, from a dataset's files to its figure."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.metrics import selection
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.evaluation.tally import labelled_count, tally
from cxr_curriculum.labelling.given import given_labels
from cxr_curriculum.storage import write_table
from tests.evaluation.made_up import RULES, findings, scored, written

LABELS = {"study_id": pl.String} | dict.fromkeys(OBSERVATIONS, pl.Int8)


@pytest.fixture
def given(tmp_path):
    def read(rows=(), **catalogue):
        write_table(pl.DataFrame(list(rows), LABELS), tmp_path / "labels")
        write_table(pl.DataFrame({"study_id": list("abcde"), **catalogue}), tmp_path / "catalogue")
        table = given_labels(tmp_path / "labels", tmp_path / "catalogue")
        return {row.pop("study_id"): {name for name in row if row[name]} for row in table.to_dicts()}

    return read


def test_whole_mesh_codes_give_labels_and_an_uncoded_study_gets_none(given):
    codes = [["Thickening/pleura/apex", "Nodule"], ["Thickening/lung"], ["No Indexing"], [], None]
    assert given(mesh=codes) == {"a": {"Pleural Other", "Lung Lesion"}, "b": set()}


def test_label_files_are_used_but_a_blank_row_is_not_normal(given):
    rows = [{"study_id": "a", "Edema": 1}, {"study_id": "b", "No Finding": 1}, {"study_id": "c"}]
    assert given(rows) == {"a": {"Edema"}, "b": set()}


def test_a_catalogue_without_codes_gives_none(given):
    assert given() == {} == given(mesh=pl.Series([None] * 5, dtype=pl.List(pl.String)))


@pytest.mark.parametrize(("uncertain", "positive"), [("negative", [1]), ("positive", [1, -1])])
def test_f1_is_scikit_learns_on_the_studies_that_have_labels(uncertain, positive):
    rng = np.random.default_rng(0)
    reports = written(findings(30, rng))
    scores, truth = scored(reports, reports), rng.integers(-1, 2, (30, len(ABNORMAL)))
    labels = pl.DataFrame(truth, ABNORMAL).to_struct()
    scores = scores.with_columns(given_labels=pl.when(pl.int_range(30) < 20).then(labels))
    said = scores["prediction_labels"].struct.unnest().select(ABNORMAL).to_numpy()
    expected = f1_score(np.isin(truth[:20], positive), np.isin(said[:20], positive), average="micro")
    assert tally(scores, "verbatim", uncertain).overall()["f1_abnormal_given"] == pytest.approx(expected)
    assert labelled_count(scores) == 20
    assert np.isnan(tally(scores.tail(10), "verbatim").overall()["f1_abnormal_given"])


@pytest.mark.parametrize("name", ["f1_abnormal_given", "image_gain"])
def test_a_metric_that_needs_more_than_texts_cannot_choose_checkpoints(name):
    with pytest.raises(UserError, match=f"`training.selection`: `{name}` needs .* only the workflow's tables"):
        selection(name, "training.selection", ScoringSettings(), RULES)
