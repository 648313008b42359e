import numpy as np
import pytest
from scipy.stats import binomtest

from cxr_curriculum.reporting.pages.review.table import agreement, sign_test, wilson_interval


@pytest.mark.parametrize("wins", [0, 1, 57, 100])
def test_one_vote_a_patient_gives_wilsons_interval(wins):
    hits = (np.arange(100) < wins).astype(int)
    expected = binomtest(wins, 100).proportion_ci(method="wilson")
    assert wilson_interval(hits, np.ones(100)) == pytest.approx(tuple(expected))
    # A second rater who always agrees adds no patients.
    assert wilson_interval(2 * hits, np.full(100, 2)) == pytest.approx(tuple(expected))


def test_sign_test_leaves_out_ties_and_counts_a_patient_once():
    assert sign_test(np.array([3] * 57 + [0] * 28 + [-1] * 15)) == pytest.approx(binomtest(57, 72).pvalue)
    assert sign_test(np.zeros(5)) == 1


def test_agreement_worked_by_hand():
    # 3 of 4 agree. Pooled shares 3/8, 3/8, 2/8 agree by chance 22/64, so kappa = (48 - 22) / (64 - 22).
    assert agreement(["aa", "bb", "cc", "ab"]) == pytest.approx((0.75, 26 / 42))
    assert agreement(["aab", "bbb"])[0] == pytest.approx((1 / 3 + 1) / 2)
    assert agreement(["aa", "aa"]) == (1, None)
    assert agreement([]) == (None, None)
