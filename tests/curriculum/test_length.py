import numpy as np
import polars as pl
import pytest

from cxr_curriculum.curriculum.length import (
    LengthCurriculum,
    bin_weights,
    inclusion_probabilities,
    length_bins,
    length_index,
    weighted_draw,
)
from cxr_curriculum.curriculum.settings import LengthCurriculumSettings


def index_of(examples, passes=30, seed=0, **settings):
    counts = np.random.default_rng(1).integers(5, 200, examples)
    ids = [f"s{row}" for row in range(examples)]
    return length_index(ids, counts, passes, LengthCurriculumSettings(**settings), seed)


def test_bins_are_equal_and_ordered_by_length():
    assert length_bins(np.array([50, 10, 40, 20, 60, 30]), 3, np.random.default_rng(0)).tolist() == [2, 0, 1, 0, 2, 1]
    tied = [length_bins(np.full(103, 7), 10, np.random.default_rng(seed)) for seed in (0, 1)]
    assert set(np.bincount(tied[0])) == {10, 11}
    assert tied[0].tolist() != tied[1].tolist()


def test_weights_follow_the_current_bin():
    assert [bin_weights(epoch, 120, 10).argmax() for epoch in (0, 11, 12, 60, 119)] == [0, 0, 1, 5, 9]
    assert bin_weights(24, 120, 10)[:5].tolist() == [1 / 3, 1 / 2, 1, 1 / 2, 1 / 3]


def test_a_draw_of_two_from_three_has_the_probabilities_worked_by_hand():
    rng = np.random.default_rng(0)
    included = np.mean([0 in weighted_draw(np.array([2.0, 1, 1]), 2, rng) for _ in range(4000)])
    assert included == pytest.approx(1 / 2 + 1 / 2 * 2 / 3, abs=0.02)


def test_bin_shares_are_those_of_a_draw_without_replacement():
    index = index_of(100_000, passes=3)
    first, last = (index.filter(epoch=epoch)["bin"] for epoch in (0, 11))
    assert 1 / bin_weights(0, 12, 10).sum() == pytest.approx(0.341, abs=0.001)
    assert (first == 0).mean() == pytest.approx(0.267, abs=0.006)
    assert (last == 9).mean() == pytest.approx(0.267, abs=0.006)


@pytest.mark.parametrize(
    ("examples", "fraction", "epochs"), [(103, 0.25, 120), (50, 0.1, 300), (41, 0.7, 43), (9, 1, 30)]
)
def test_no_epoch_repeats_an_example_and_the_total_is_the_plain_runs(examples, fraction, epochs):
    index = index_of(examples, fraction=fraction)
    assert len(index) == 30 * examples
    assert index["epoch"].n_unique() == epochs
    assert not index.select("epoch", "row").is_duplicated().any()
    assert index.select(pl.format("s{}", "row") == pl.col("id")).to_series().all()


def test_every_fourth_epoch_ends_where_a_plain_epoch_does():
    ends = index_of(103)["epoch"].rle().struct.field("len").cum_sum()
    assert ends.to_list()[3::4] == [103 * passes for passes in range(1, 31)]


def test_the_seed_decides_the_index():
    assert index_of(40).equals(index_of(40))
    assert not index_of(40).equals(index_of(40, seed=1))


@pytest.mark.parametrize("examples", [2, 103])
def test_batches_follow_the_index_across_a_restart(examples):
    index = index_of(examples, passes=2)
    state, rows = {"position": 0}, []
    while len(rows) < len(index):
        curriculum = LengthCurriculum(index, batch_size=8)
        curriculum.load_state_dict(state)
        draw = curriculum.draw(None)
        assert len(draw.rows) == min(8, len(index) - len(rows))
        assert draw.trace["length_epoch"] == index["epoch"][len(rows)]
        rows += draw.rows.tolist()
        state = curriculum.state_dict()
    assert rows == index["row"].to_list()


def test_inclusion_probabilities_match_repeated_draws():
    rng, weights, counts = np.random.default_rng(0), bin_weights(0, 10, 4), np.array([30, 40, 20, 30])
    bins = np.repeat(np.arange(4), counts)
    drawn = sum(np.bincount(bins[weighted_draw(weights[bins], 45, rng)], minlength=4) for _ in range(2000))
    assert inclusion_probabilities(weights, counts, 45) == pytest.approx(drawn / counts / 2000, abs=0.01)
    assert inclusion_probabilities(weights, counts, 120).tolist() == [1] * 4


def test_the_weights_give_every_bin_an_even_share_of_each_epoch():
    for epoch in index_of(50_000, passes=1).partition_by("epoch"):
        assert np.bincount(epoch["bin"]).max() / len(epoch) > 0.2
        assert np.bincount(epoch["bin"], epoch["weight"]) / len(epoch) == pytest.approx([0.1] * 10, abs=0.012)


def test_weights_reach_the_loss_only_when_asked_for():
    index = index_of(40)
    assert LengthCurriculum(index, 8).draw(None).weights is None
    assert LengthCurriculum(index, 8, reweighted=True).draw(None).first(3).weights.tolist() == list(index["weight"][:3])
