import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.encoder.head import LabelledImages, auroc_table, read_for_fitting
from cxr_curriculum.encoder.head_fitting import fit_head
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import write_table


def split(rows, positive, certain=None):
    certain = np.ones_like(positive) if certain is None else certain
    return LabelledImages(rows, (positive & certain)[rows], certain[rows])


def test_the_fit_is_ridge_logistic_regression_on_certain_training_labels():
    random = np.random.default_rng(0)
    standard = random.normal(size=(1500, 6))
    features = (standard * [1, 2, 3, 1, 2, 3] + 5).astype(np.float32)
    positive = random.random((1500, 2)) < expit(standard[:, :2] - 1)
    certain = random.random((1500, 2)) < 0.7
    train, val = split(np.arange(1200), positive, certain), split(np.arange(1200, 1400), positive, certain)

    head = fit_head(features, train, val, penalties=(0.05,))

    scaled = (features - features[:1200].mean(0)) / features[:1200].std(0)
    for column in range(2):
        rows = np.flatnonzero(train.certain[:, column])
        reference = LogisticRegression(C=1 / (0.05 * 1200), tol=1e-8).fit(scaled[rows], positive[rows, column])
        np.testing.assert_allclose(
            head.probabilities(features)[:, column], reference.predict_proba(scaled)[:, 1], atol=3e-3
        )


def test_noise_is_not_memorised_and_signal_is_learnt():
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 150)).astype(np.float32)
    features[:, -1] = 0
    train, val, unseen = np.split(np.arange(600), [200, 400])
    noise = np.column_stack([random.random(600) < 0.3, np.zeros(600, bool)])
    guesses = fit_head(features, split(train, noise), split(val, noise)).probabilities(features[train])
    assert np.abs(guesses[:, 0] - noise[train, 0].mean()).max() < 0.15
    np.testing.assert_allclose(guesses[:, 1], 0.5 / 201, rtol=0.05)

    signal = features[:, :1] > 0
    guesses = fit_head(features, split(train, signal), split(val, signal)).probabilities(features[unseen])
    assert roc_auc_score(signal[unseen, 0], guesses[:, 0]) > 0.8


def test_auroc_agrees_with_scikit_learn_and_is_blank_for_one_class():
    random = np.random.default_rng(0)
    scores, positive, certain = random.integers(0, 5, (60, 14)), *(random.random((2, 60, 14)) < 0.6)
    positive[:, 13] = False
    table = auroc_table(scores, split(np.arange(60), positive, certain))
    expected = [roc_auc_score(positive[certain[:, k], k], scores[certain[:, k], k]) for k in range(13)]
    assert table["auroc"].to_list() == pytest.approx([*expected, None])
    assert table["uncertain"].to_list() == (~certain).sum(0).tolist()


def test_images_take_their_studys_labels(tmp_path):
    paths = [tmp_path / f"{name}.parquet" for name in ("studies", "images", "labels")]
    studies = pl.DataFrame({"study_id": list("abcde"), "split": ["train", "train", "train", "val", "test"]})
    values = pl.Series([1, 0, None, -1, 1], dtype=pl.Int8)
    write_table(studies, paths[0])
    write_table(pl.DataFrame({"study_id": list("ecadab")}), paths[1])
    write_table(pl.DataFrame({"study_id": list("edcba"), **dict.fromkeys(OBSERVATIONS, values)}), paths[2])

    train, val = read_for_fitting(*paths)

    assert (train.rows.tolist(), val.rows.tolist()) == ([1, 2, 4, 5], [3])
    assert train.positive[:, 0].tolist() == [False, True, True, False]
    assert train.certain[:, 0].tolist() == [True, True, True, False]
    write_table(studies.with_columns(split=pl.lit("test")), paths[0])
    with pytest.raises(UserError, match="no labelled training study"):
        read_for_fitting(*paths)


def test_what_every_lstm_job_imports_loads_neither_scipy_nor_tensorboard():
    modules = "cxr_curriculum.methods.findings.grids, cxr_curriculum.training.monitor"
    code = f"import sys, {modules}; print(*{{'scipy', 'tensorboard'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
