"""CMCL's equations, against values worked by hand."""

import math

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.curriculum.difficulty import distance_from_normal, entropy
from cxr_curriculum.curriculum.ordering import fused, index_of
from cxr_curriculum.curriculum.pacing import competence, duration_from_curve
from cxr_curriculum.curriculum.pools import pool_size
from cxr_curriculum.curriculum.routes import batch_perplexity


@pytest.mark.parametrize(("step", "share"), [(0, 0.01), (250, 0.500075), (1000, 1), (5000, 1)])
def test_competence(step, share):
    assert competence(step, 1000) == pytest.approx(share, abs=1e-6)


def test_linear_competence():
    assert competence(50, 100, initial=0.2, power=1) == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("share", "examples", "pool"), [(0.01, 2069, 21), (0.01, 100, 16), (0.01, 9, 9), (0.28, 100, 28)]
)
def test_the_pool_is_never_smaller_than_a_batch(share, examples, pool):
    assert pool_size(share, examples, batch_size=16) == pool


def test_d1_is_one_minus_the_mean_cosine():
    embeddings = np.array([[2, 0], [0, 5], [3, 4], [0, 0]], dtype=np.float32)
    assert distance_from_normal(embeddings, np.arange(4), np.array([0, 1])) == pytest.approx([0.5, 0.5, 0.3, 1])


def test_d1_equals_the_pairwise_form_across_blocks(monkeypatch):
    monkeypatch.setattr("cxr_curriculum.curriculum.difficulty.BLOCK", 7)
    embeddings = np.random.default_rng(0).random((30, 5))
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert distance_from_normal(embeddings, np.arange(30), np.arange(10)) == pytest.approx(
        1 - (unit @ unit[:10].T).mean(1)
    )


def test_d2_sums_binary_entropies():
    probabilities = np.array([[0.5] * 14, [0, 1] * 7, [0.1] + [0] * 13], dtype=np.float32)
    assert entropy(probabilities) == pytest.approx([14 * math.log(2), 0, 0.325083], abs=1e-6)


def test_batch_perplexity_sums_the_reports_own():
    # Word probabilities (1/2, 1/8) and (1/3, 1/3, 1/3): perplexities 4 and 3.
    assert batch_perplexity(np.log([16, 27]) / [2, 3]) == pytest.approx(7)


def test_duration_is_a_quarter_of_the_steps_to_90_percent_of_the_selected_score():
    assert duration_from_curve([100, 200, 300, 400, 500], [0.05, 0.089, 0.091, 0.1, 0.02]) == 75
    assert duration_from_curve([1], [0.0]) == 1


def test_fusing():
    scores = {"a": np.array([0, 5, 10.0]), "b": np.array([0.3, 0.1, 0.2]), "constant": np.ones(3)}
    assert fused(scores) == pytest.approx([1, 0.5, 1.5])
    assert fused(scores, scaled=False) == pytest.approx([1.3, 6.1, 11.2])


def test_ties_break_by_a_seeded_shuffle():
    ids, scores = pl.Series([f"s{n:02}" for n in range(40)]), {"d3": np.repeat([1.0, 0.0], 20)}
    first, again, other = (index_of(ids, scores, seed)["id"].to_list() for seed in (0, 0, 1))
    assert first == again != other
    assert sorted(first[:20]) == ids[20:].to_list() != first[:20]
