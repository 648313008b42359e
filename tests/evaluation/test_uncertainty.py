"""The bootstrap, the tests between systems, and length bins."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge
from scipy.stats import ttest_1samp, ttest_ind

from cxr_curriculum.evaluation import uncertainty
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.evaluation.strata import by_reference_length, length_edges
from cxr_curriculum.evaluation.tally import tally
from cxr_curriculum.evaluation.uncertainty import Estimate, estimates, holm, welch_p
from tests.evaluation.made_up import findings, scored, written

tally_of = partial(tally, protocol="verbatim")


@pytest.fixture
def reports():
    rng = np.random.default_rng(0)
    found = findings(40, rng)
    return np.array(written(found)), np.array(written(found, 0.3, rng))


def test_a_resample_agrees_with_rescoring_it_from_scratch(reports):
    patients = np.arange(40) // 3
    resampled = uncertainty.resampled_metrics(tally_of(scored(*map(np.ndarray.tolist, reports))), patients, 3)
    for number, draws in enumerate(next(uncertainty.patient_draws(14, 3)).astype(int)):
        assert draws.sum() == 14 and draws.max() > 1
        references, predictions = (np.repeat(side, draws[patients]).tolist() for side in reports)
        ours = {name: values[number] for name, values in resampled.items()}
        assert ours == pytest.approx(tally_of(scored(references, predictions)).overall(), nan_ok=True)
        sides = [{key: [text] for key, text in enumerate(side)} for side in (references, predictions)]
        assert ours["bleu4"] == pytest.approx(Bleu(4).compute_score(*sides, verbose=0)[0][3])
        assert ours["rouge_l"] == pytest.approx(Rouge().compute_score(*sides)[0])


def test_draws_come_in_blocks_of_bounded_size(monkeypatch):
    monkeypatch.setattr(uncertainty, "BLOCK_CELLS", 100)
    assert [block.shape for block in uncertainty.patient_draws(30, 7)] == [(3, 30), (3, 30), (1, 30)]


def test_repeating_a_patients_report_does_not_narrow_the_interval(reports):
    once = scored(*map(np.ndarray.tolist, reports), reports_a_patient=1)
    often = scored(*(np.repeat(side, 5).tolist() for side in reports), reports_a_patient=5)
    first, second = (estimates(scores, tally_of, 200)["bleu4"].columns("bleu4") for scores in (once, often))
    assert first == pytest.approx(second, nan_ok=True)
    assert first["bleu4_low"] < first["bleu4"] < first["bleu4_high"]


def test_the_paired_test_rejects_one_time_in_twenty_between_equal_systems():
    rng = np.random.default_rng(0)
    found = findings(1000, rng)
    pool = tally_of(scored(written(found) * 2, written(np.vstack([found, found]), 0.2, rng)))
    counts, trials, patients = pool.counts.reshape(2, len(found), -1), 600, 200
    draws = next(uncertainty.patient_draws(patients, 400))
    rejected = dict.fromkeys(["bleu4", "rouge_l", "f1_abnormal"], 0)
    for _ in range(trials):
        # Each study's two reports go to the two systems by the toss of a coin, so neither system is the better.
        studies, coin = rng.integers(len(found), size=patients), rng.integers(2, size=patients)
        systems = [counts[side, studies] for side in (coin, 1 - coin)]
        overall, resampled = (
            [pool.metrics(weights @ one) for one in systems] for weights in (np.ones(patients), draws)
        )
        for name in rejected:
            first, second = (
                Estimate(overall[side][name].reshape(1), resampled[side][name], patients, trained=False)
                for side in (0, 1)
            )
            rejected[name] += first.against(second).p < 0.05
    assert all(0.03 < count / trials < 0.075 for count in rejected.values()), rejected


def test_the_paired_test_finds_a_better_system_and_not_the_same_one():
    rng = np.random.default_rng(0)
    found = findings(100, rng)
    good, bad = (estimates(scored(written(found), written(found, error, rng)), tally_of, 999) for error in (0.1, 0.3))
    assert good["bleu4"].against(bad["bleu4"]).p_patients == 0.001
    assert good["bleu4"].against(good["bleu4"]).p_patients == 1


def simulated(seeds, spreads, gap=0.0, patients=100, trials=600):
    """The gap and the spreads are in standard errors from patients; a spread of 0 is a control."""
    rng = np.random.default_rng(0)
    draws = next(uncertainty.patient_draws(patients, 200)) / patients

    def method(mean, spread):
        runs = seeds if spread else 1
        # A method suits some patients better than others, and so does each of its runs.
        values = rng.normal(size=patients) * 0.6 + rng.normal(size=(runs, patients)) * 0.37 * np.sqrt(runs)
        values = mean + values * np.sqrt(patients) + rng.normal(size=(runs, 1)) * spread
        return Estimate(values.mean(axis=1), draws @ values.mean(axis=0), patients, trained=bool(spread))

    return [method(gap, spreads[0]).against(method(0, spreads[1])) for _ in range(trials)]


def share_found(differences, test="p"):
    return np.mean([getattr(each, test) < 0.05 for each in differences])


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("spreads", [(0.3, 0.3), (1, 1), (3, 3), (10, 10), (10, 3), (5, 0)])
def test_equal_methods_seldom_differ_whatever_the_spread_of_their_seeds(seeds, spreads):
    differences = simulated(seeds, spreads)
    assert share_found(differences) <= 0.075
    assert all((each.p < 0.05) == (each.diff_low > 0 or each.diff_high < 0) for each in differences)
    if max(spreads) >= 3:
        assert share_found(differences, "p_patients") > 0.2


@pytest.mark.parametrize(
    ("seeds", "spreads", "gap"), [(3, (1, 1), 6), (3, (3, 3), 12), (5, (3, 3), 8), (3, (3, 0), 12)]
)
def test_a_real_difference_is_found(seeds, spreads, gap):
    assert share_found(simulated(seeds, spreads, gap, trials=100)) >= 0.8


def test_the_fewest_patients_that_get_a_test_hold_its_level():
    assert share_found(simulated(3, (0.3, 0.3), patients=uncertainty.FEW_PATIENTS)) <= 0.075
    (fewer,) = simulated(3, (1, 1), gap=50, patients=uncertainty.FEW_PATIENTS - 1, trials=1)
    assert fewer.diff > 40 and np.isnan([fewer.diff_low, fewer.diff_high, fewer.p, fewer.p_patients]).all()


def test_one_seed_of_a_trained_side_gives_no_verdict():
    (found,) = simulated(1, (1, 0), gap=50, trials=1)
    assert found.p_patients < 0.05 and np.isnan([found.diff_low, found.diff_high, found.p]).all()


def test_with_patients_that_all_agree_the_test_is_welchs_and_a_systems_interval_is_students():
    sides = np.array([0.16, 0.17, 0.165]), np.array([0.15, 0.12, 0.14, 0.13])
    first, second = (Estimate(side, np.full(10, side.mean()), 100) for side in sides)
    found, welch = first.against(second), ttest_ind(*sides, equal_var=False)
    assert (found.p, found.diff_low, found.diff_high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))
    assert first.interval == pytest.approx(ttest_1samp(sides[0], 0).confidence_interval())
    assert first.against(first).p == 1


def test_seeds_give_a_mean_and_a_sample_standard_deviation():
    runs = [scored(["a b", "c d"], written, seed=seed) for seed, written in enumerate([["a b", "c d"], ["a b", ""]])]
    columns = estimates(pl.concat(runs), tally_of, 100)["rouge_l"].columns("rouge_l")
    assert (columns["rouge_l"], columns["rouge_l_sd"]) == pytest.approx((0.75, 0.5 / np.sqrt(2)))
    assert np.isnan(columns["rouge_l_low"])  # both reports are of one patient


def test_welchs_test_agrees_with_scipy_and_needs_two_seeds():
    first, second = np.array([0.16, 0.17, 0.165]), np.array([0.15, 0.12, 0.14, 0.13])
    assert welch_p(first, second) == pytest.approx(ttest_ind(first, second, equal_var=False).pvalue)
    assert np.isnan(welch_p(first[:1], second)) and np.isnan(welch_p(np.ones(3), np.zeros(3)))


def test_holms_correction_leaves_untested_rows_out():
    corrected = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6]))
    assert corrected == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.6], nan_ok=True)


def test_a_length_bin_scores_as_its_reports_would_alone(reports):
    lengths = np.array([len(text.split()) for text in reports[0]])
    scores = scored(*map(np.ndarray.tolist, reports))
    bins = by_reference_length(scores, ScoringSettings(resamples=100), edges=[5, 30])
    assert bins.select("shortest", "longest").rows() == [(5, 29), (30, None)]
    for row, inside in zip(bins.iter_rows(named=True), (lengths < 30, lengths >= 30), strict=True):
        alone = tally_of(scored(*(side[inside].tolist() for side in reports))).overall()
        assert row["n"] == inside.sum()
        assert (row["bleu4"], row["f1_micro"]) == pytest.approx((alone["bleu4"], alone["f1_micro"]))
        if len(set(np.flatnonzero(inside) // 2)) < uncertainty.FEW_PATIENTS:
            assert row["bleu4_low"] is None
        else:
            assert row["bleu4_low"] < row["bleu4"] < row["bleu4_high"]


def test_default_bins_are_round_and_ignore_a_freak_length():
    assert length_edges(np.array([*range(1, 190), 5000])) == list(range(0, 200, 20))


def test_a_shuffled_twin_is_paired_with_its_own_runs_seed_by_seed():
    resampled = np.random.default_rng(0).normal(0, 0.001, 500)
    by_seed = np.array([0.10, 0.15, 0.20])
    model = Estimate(by_seed, resampled, 500, system="nic")
    lower = (by_seed - [0.010, 0.011, 0.012], -resampled, 500)
    assert Estimate(*lower, system="nic.shuffled").against(model).p < 0.05
    assert Estimate(*lower, system="git.shuffled").against(model).p > 0.5
