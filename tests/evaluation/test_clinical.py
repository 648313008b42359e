import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score, precision_recall_fscore_support

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.evaluation import clinical
from cxr_curriculum.evaluation.tally import observation_tally, support, tally
from tests.evaluation.made_up import scored


@pytest.mark.parametrize(("uncertain", "f1"), [("negative", 2 / 3), ("positive", 1)])
def test_the_policy_for_uncertain_labels(uncertain, f1):
    wanted, written = (
        clinical.positives(pl.DataFrame({"Edema": side}), uncertain) for side in ([1, -1, None], [1, 1, None])
    )
    assert clinical.by_label(clinical.label_counts(wanted, written).sum(axis=0))["f1"] == pytest.approx([f1])


def test_macro_micro_and_example_averages_differ():
    wanted, written = np.array([[[1, 0], [1, 1], [0, 0]], [[1, 0], [1, 0], [0, 0]]], dtype=bool)
    totals = clinical.label_counts(wanted, written).sum(axis=0)
    assert (clinical.macro(totals)["f1"], clinical.micro(totals)["f1"]) == pytest.approx((0.5, 0.8))
    assert clinical.example_f1(wanted, written).mean() == pytest.approx(5 / 9)


@pytest.mark.parametrize("uncertain", ["negative", "positive"])
def test_every_f1_agrees_with_scikit_learn(uncertain):
    labels = np.random.default_rng(0).choice([1, 0, -1, np.nan], size=(2, 60, 14), p=[0.2, 0.2, 0.1, 0.5])
    labels[:, :, 3] = labels[:, :5] = labels[1, :, 9] = np.nan  # an absent label, empty reports, one never written
    columns = [pl.DataFrame(side, OBSERVATIONS, orient="row").fill_nan(None).cast(pl.Int8) for side in labels]
    scores = scored(["a"] * 60, ["a"] * 60).with_columns(
        reference_labels=columns[0].to_struct(), prediction_labels=columns[1].select(OBSERVATIONS[::-1]).to_struct()
    )
    wanted, written = (labels == 1) | ((labels == -1) & (uncertain == "positive"))

    ours = tally(scores, "verbatim", uncertain).overall()
    for name, average, chosen in [
        ("f1_macro", "macro", None),
        ("f1_micro", "micro", None),
        ("f1_micro5", "micro", [1, 4, 5, 7, 9]),
        ("f1_abnormal", "micro", list(range(13))),
        ("f1_example", "samples", None),
    ]:
        assert ours[name] == pytest.approx(f1_score(wanted, written, labels=chosen, average=average, zero_division=0))

    ours = observation_tally(scores, uncertain).overall()
    for rows, average in [(OBSERVATIONS, None), (["macro"], "macro"), (["micro"], "micro")]:
        theirs = precision_recall_fscore_support(wanted, written, average=average, zero_division=0)
        for name, expected in zip(("precision", "recall", "f1"), theirs[:3], strict=True):
            assert [ours[f"{row}/{name}"] for row in rows] == pytest.approx(np.atleast_1d(expected))
    assert list(support(scores, uncertain).values()) == wanted.sum(axis=0).tolist()
