"""The detectable difference and the seeds needed, against simulations of the tables' own test."""

import numpy as np
import pytest

from cxr_curriculum.evaluation.power import POWER, detectable, seeds_needed
from cxr_curriculum.evaluation.uncertainty import Chance, margin, seed_error

PATIENTS = (1.0, 500)  # the standard error from patients is the unit


def chance_of(spreads):
    """Three seeds a side with just these standard deviations. A spread of 0 is a control."""
    return Chance([spread * np.array([-1.0, 0, 1]) for spread in spreads], PATIENTS)


def power(gap, spreads, seeds, level, trials=500):
    rng, found = np.random.default_rng(0), 0
    for _ in range(trials):
        ours, theirs = (rng.normal(0, spread, seeds) for spread in spreads)
        found += abs(gap + rng.normal() + ours.mean() - theirs.mean()) > margin(
            [seed_error(ours, theirs), PATIENTS], level
        )
    return found / trials


@pytest.mark.parametrize("level", [0.05, 0.005])
@pytest.mark.parametrize("spreads", [(0.3, 0.3), (3, 3), (10, 3), (5, 0)])
def test_a_difference_of_the_detectable_size_is_found_four_times_in_five(spreads, level):
    assert power(detectable(chance_of(spreads), level), spreads, 3, level) == pytest.approx(POWER, abs=0.07)


@pytest.mark.parametrize(("gap", "spreads"), [(6, (4, 4)), (9, (6, 0))])
def test_the_seeds_needed_find_the_difference_and_half_as_many_do_not(gap, spreads):
    seeds = int(seeds_needed(gap, chance_of(spreads), 0.05))
    assert power(gap, spreads, seeds, 0.05) > POWER - 0.04 and power(gap, spreads, seeds // 2, 0.05) < POWER - 0.15


def test_no_seeds_find_what_the_patients_hide_and_no_spread_gives_no_figure():
    assert seeds_needed(2, chance_of((1, 1)), 0.05) == np.inf
    assert detectable(chance_of((0, 0)), 0.05) == pytest.approx(1.96 + 0.84, abs=0.05)
    assert np.isnan([detectable(None, 0.05), detectable(Chance([np.zeros(3)], (0, 99)), 0.05)]).all()
