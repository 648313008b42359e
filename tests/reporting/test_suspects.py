import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum import pairing
from cxr_curriculum.curriculum.pairing import evidence, pair_evidence
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.pages.suspects.page import auroc, ranked, render_suspects


def pairs(values, references="abcd"):
    columns = {"study_id": list("wxyz"), "patient_id": "p", "images": [[0, 0]] * 4, "reference": list(references)}
    return pl.DataFrame(columns | {"mismatched": [True, False] * 2, "evidence": values})


def collection(count=300, swapped=60, readable=True):
    """Images whose features show six findings, and reports that name them. The first reports are passed on by one."""
    rng = np.random.default_rng(0)
    found = rng.random((count, 6)) < 0.4
    pooled = readable * found @ rng.normal(size=(6, 200)) + rng.normal(size=(count, 200))
    found[:swapped] = np.roll(found[:swapped], 1, 0)
    reports = [" ".join(["the chest", *(f"finding{at}" for at in np.flatnonzero(row))]) for row in found]
    ids, rows = list(map(str, range(count))), np.arange(count)
    columns = {"study_id": ids, "patient_id": ids, "images": rows[:, None].tolist(), "reference": reports}
    return pl.DataFrame(columns | {"mismatched": rows < swapped}), pooled


def test_evidence_is_the_log_of_a_likelihood_ratio():
    points = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 50)
    agreement = points.prod(1).mean()
    paired, apart = (multivariate_normal([0, 0], [[1, each], [each, 1]]).logpdf(points) for each in (agreement, 0))
    assert evidence(points[:, :1], points[:, 1:]) == pytest.approx(paired - apart)


@pytest.mark.parametrize("sample", [pairing.SAMPLE, 128])
def test_swapped_reports_come_first(monkeypatch, sample):
    monkeypatch.setattr(pairing, "SAMPLE", sample)
    assert auroc(pair_evidence(*collection(), seed=0)) > 0.93


def test_no_pair_is_its_own_evidence():
    """Fitted on all pairs, 200 features of noise would explain any 300 reports."""
    assert pair_evidence(*collection(readable=False), seed=0)["evidence"].mean() < 0.05


def test_too_little_to_learn_from_is_refused():
    examples, pooled = collection()
    with pytest.raises(UserError, match="20 training patients"):
        pair_evidence(examples[:19], pooled, 0)
    with pytest.raises(UserError, match="words that 5 training reports share"):
        pair_evidence(examples.with_columns(reference="x" + pl.col("study_id")), pooled, 0)


def test_studies_are_ranked_by_the_seeds_with_the_same_pair_and_reports_stay_text():
    studies = ranked([pairs([-3.0, 0, 1, 5], ["<b>", *"bcd"]), pairs([9.0, 2, 1, 7])])
    assert studies["rank", "study_id", "evidence"].rows() == [(1, "w", -3), (2, "x", 1), (3, "y", 1), (4, "z", 6)]
    assert auroc(studies) == 3.5 / 4
    assert auroc(studies.drop("mismatched")) is None
    page = render_suspects(studies, 2, {0: np.zeros((4, 4), np.uint8)}, "nic", Origin("ours", "cpu", demo=False))
    assert "&lt;b&gt;" in page and "0.875" in page and page.count("<img") == 2


def test_the_search_trains_nothing_and_reads_the_experiments_own_examples():
    noisy = {"like": "git-mv", "data": {"mismatch": 0.4}}
    config = load_config({"experiments": {"noisy": noisy}, "suspect_pairs": {"experiment": "noisy"}})
    assert plan_of(config, "demo").recipes["results/demo/demo/suspects/seed{seed}.parquet"].inputs == {
        "train": "results/demo/demo/selections/mismatch_0.4/seed{seed}/examples/git-mv/train.parquet",
        "pooled": "results/demo/demo/encoder/embeddings.npy",
    }


def test_an_unknown_experiment_is_refused():
    with pytest.raises(UserError, match=r"`suspect_pairs.experiment`: `nik`.*`nic`"):
        plan_of(load_config({"suspect_pairs": {"experiment": "nik"}}), "demo")
