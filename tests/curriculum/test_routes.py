from collections import Counter
from functools import partial
from itertools import chain, repeat

import numpy as np
import pytest

from cxr_curriculum.curriculum.pacing import competence
from cxr_curriculum.curriculum.pools import Pool
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.curriculum.routes import TURNS, CompetenceCurriculum
from cxr_curriculum.curriculum.settings import CurriculumChoice, Schedule, ScheduleSettings

ORDERINGS = {name: np.random.default_rng(seed).permutation(200) for seed, name in enumerate(["d1", "d2", "d3"])}


def curriculum(route, duration=20, **schedule):
    choice = CurriculumChoice(route=route, schedule=Schedule.of(ScheduleSettings(**schedule)))
    return CompetenceCurriculum(ORDERINGS, choice, duration, batch_size=4, seed=0)


def by_content(rows):
    return rows / 100


def test_the_dynamic_route_follows_algorithm_2():
    answers, asked = iter([5, 9, 7, 8, 1, 2, 6, 0]), []

    def perplexity(rows):
        asked.append(rows.tolist())
        return np.array([next(answers)])

    route = curriculum("dynamic")
    draws = [route.draw(perplexity) for _ in range(5)]
    # (5, 9, 7), (5, 8, 7), (5, 1, 7), (5, 1, 2), (6, 1, 2): only the chosen one is asked about again.
    assert [draw.trace["curriculum"] for draw in draws] == ["d2", "d2", "d3", "d1", "d1"]
    assert [draw.rows.tolist() for draw in draws] == [asked[question] for question in (1, 3, 2, 0, 6)]
    assert [draw.trace["competence"] for draw in draws] == [competence(step, 20) for step in (0, 1, 0, 0, 1)]


@pytest.mark.parametrize(("route", "turns"), [("dynamic", 0), ("fair", 10)])
def test_a_curriculum_whose_first_batch_is_easy_starves_only_on_the_dynamic_route(route, turns):
    answers, source = chain([1], repeat(9)), curriculum(route, duration=90)
    trace = [source.draw(lambda rows: np.array([next(answers)])).trace["curriculum"] for _ in range(60)]
    assert trace.count("d1") >= turns and ("d1" in trace) == bool(turns)


@pytest.mark.parametrize("seed", range(5))
def test_the_fair_route_has_one_clock_and_serves_everyone_in_any_two_rounds(seed):
    rng, source = np.random.default_rng(seed), curriculum("fair", duration=900)
    traces = [source.draw(lambda rows: rng.normal(0, 3, 1)).trace for _ in range(200)]
    assert [trace["competence"] for trace in traces] == [competence(step, 900) for step in range(200)]
    chosen = [trace["curriculum"] for trace in traces]
    assert all(set(chosen[start : start + 6]) == set(ORDERINGS) for start in range(195))
    by_perplexity = [trace["curriculum"] == max(ORDERINGS, key=lambda n: trace[f"perplexity_{n}"]) for trace in traces]
    assert 0.5 < np.mean(by_perplexity) < 1


def test_the_sequential_and_random_routes_never_ask_the_model():
    sequential, random = curriculum("sequential"), curriculum("random")
    assert [sequential.draw(None).trace["curriculum"] for _ in range(4)] == ["d1", "d2", "d3", "d1"]
    chosen = [random.draw(None).trace["curriculum"] for _ in range(600)]
    assert all(160 < count < 240 for count in Counter(chosen).values())
    assert chosen[:30] != chosen[3:33]


@pytest.mark.parametrize("route", ["dynamic", "random", "sequential", "fair"])
@pytest.mark.parametrize("batching", [True, False, "always"])
@pytest.mark.parametrize("replacement", [True, False])
def test_every_batch_is_full_and_within_its_pool(route, batching, replacement):
    source = curriculum(route, batching=batching, replacement=replacement)
    for _ in range(100):
        draw = source.draw(by_content)
        assert len(set(draw.rows)) == 4
        assert set(draw.rows) <= set(ORDERINGS[draw.trace["curriculum"]][: draw.trace["pool"]])


def batches_of(size, count, **schedule):
    pool, rng = Pool(400, 8, Schedule.of(ScheduleSettings(**schedule)), seed=0), np.random.default_rng(0)
    return np.array([pool.ranks(size, rng) for _ in range(count)])


@pytest.mark.parametrize("replacement", [True, False])
def test_batching_narrows_a_batch_without_favouring_any_rank(replacement):
    on, off = (batches_of(100, 2000, batching=batching, replacement=replacement) for batching in (True, False))
    assert np.ptp(on, axis=1).mean() < 0.35 * np.ptp(off, axis=1).mean()
    assert np.bincount(on.ravel() // 25) / on.size == pytest.approx([0.25] * 4, abs=0.03)


def test_batching_ends_with_the_whole_set_unless_it_is_always():
    ended, always = (np.ptp(batches_of(400, 100, batching=batching), axis=1).mean() for batching in (True, "always"))
    assert always < 0.35 * ended


@pytest.mark.parametrize("batching", [True, False])
def test_a_pool_shows_each_of_its_examples_before_any_again(batching):
    for epoch in batches_of(96, 36, batching=batching).reshape(3, 96):
        assert sorted(epoch) == list(range(96))
    assert len(np.unique(batches_of(96, 12, batching=batching, replacement=True))) < 80


def test_a_pool_that_shrinks_gives_nothing_from_beyond_it():
    pool, rng = Pool(400, 8, Schedule.of(ScheduleSettings()), seed=0), np.random.default_rng(0)
    assert all(max(pool.ranks(size, rng)) < size for size in [300, 9] * 20)


@pytest.mark.parametrize("route", TURNS)
def test_full_competence_draws_the_baselines_batches_and_never_asks_the_model(route):
    source, plain = curriculum(route, initial_competence=1), Plain(200, 4, 0)
    assert all((source.draw(None).rows == plain.draw(None).rows).all() for _ in range(120))


def test_the_dynamic_route_learns_the_batches_that_wait_before_it_stops_choosing():
    asked, source = [], curriculum("dynamic", duration=5, shared_clock=True)
    draws = [source.draw(lambda rows: asked.append(rows.tolist()) or by_content(rows)) for _ in range(12)]
    assert len(asked) == 7
    assert sorted(draw.rows.tolist() for draw in draws[:7]) == sorted(asked)
    assert all(draw.trace.keys() == draws[0].trace.keys() for draw in draws)


def test_a_shared_clock_advances_every_curriculum_at_every_step():
    source = curriculum("sequential", shared_clock=True)
    assert [source.draw(None).trace["competence"] for _ in range(9)] == [competence(step, 20) for step in range(9)]


@pytest.mark.parametrize(
    "make", [*(partial(curriculum, route) for route in ("dynamic", "random", "fair")), partial(Plain, 10, 4, 0)]
)
def test_saved_state_continues_the_same_batches(make):
    unbroken, resumed = make(), make()
    for _ in range(7):
        unbroken.draw(by_content)
    resumed.load_state_dict(unbroken.state_dict())
    assert all((unbroken.draw(by_content).rows == resumed.draw(by_content).rows).all() for _ in range(9))


def test_plain_shows_every_example_once_an_epoch():
    plain = Plain(10, 4, 0)
    first, second = np.concatenate([plain.draw(None).rows for _ in range(5)]).reshape(2, 10).tolist()
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second
