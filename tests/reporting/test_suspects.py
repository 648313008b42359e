import numpy as np
import polars as pl
import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.pages.suspects.page import auroc, ranked, render_suspects
from cxr_curriculum.storage import read_table
from cxr_curriculum.training.pairing import evidence
from tests.building import WORK, Builder, write_dataset


def pairs(values, references="abcd"):
    columns = {"study_id": list("wxyz"), "patient_id": "p", "images": [[0, 0]] * 4, "reference": list(references)}
    return pl.DataFrame(columns | {"mismatched": [True, False] * 2, "evidence": values, "image_gain": values})


def test_evidence_is_the_log_of_a_likelihood_ratio():
    assert evidence(-np.log([0.4]), -np.log([[0.1], [0.3]])) == pytest.approx(np.log([2]))
    assert evidence(np.array([2000.0]), np.array([[1000.0]])) == pytest.approx([-1000])


def test_studies_are_ranked_by_the_seeds_with_the_same_pair_and_reports_stay_text():
    studies = ranked([pairs([-3.0, 0, 1, 5], ["<b>", *"bcd"]), pairs([9.0, 2, 1, 7])])
    assert studies["rank", "study_id", "evidence"].rows() == [(1, "w", -3), (2, "x", 1), (3, "y", 1), (4, "z", 6)]
    assert auroc(studies) == 3.5 / 4
    assert auroc(studies.drop("mismatched")) is None
    page = render_suspects(studies, 2, {0: np.zeros((4, 4), np.uint8)}, "nic", Origin("ours", "cpu", demo=False))
    assert "&lt;b&gt;" in page and "0.875" in page and page.count("<img") == 2


def test_every_training_study_is_weighed_by_the_folds_that_reducible_uses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset()
    picked = {"like": "nic", "curriculum": {"route": "reducible"}}
    builder = Builder(experiments={"picked": picked}, suspect_pairs={"experiment": "nic"})
    weighed = read_table(builder.make(WORK / "suspects/seed0.parquet"))
    assert sorted(weighed["study_id"]) == [f"s{number}" for number in range(7)]
    assert (weighed["evidence"] <= weighed["image_gain"] + 1e-9).all() and weighed["evidence"].n_unique() == 7
    assert builder.trained == ["picked.fold1of2.plain", "picked.fold2of2.plain"]


def test_an_unknown_experiment_is_refused():
    with pytest.raises(UserError, match=r"`suspect_pairs.experiment`: `nik`.*`nic`"):
        Builder(suspect_pairs={"experiment": "nik"})
