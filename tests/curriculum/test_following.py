import math
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from scipy.optimize import minimize_scalar

from cxr_curriculum.commands.selftest.checks import cut_short
from cxr_curriculum.curriculum.by_loss import superloss_weights
from cxr_curriculum.curriculum.folds import folds_of
from cxr_curriculum.curriculum.following import Following
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.curriculum.settings import ROUTES, CurriculumChoice
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_json, read_table, write_json
from cxr_curriculum.training import feed
from cxr_curriculum.training.feed import MicroBatch
from cxr_curriculum.training.objectives.interface import Context, Objective
from cxr_curriculum.training.objectives.tokenwise import CrossEntropy
from cxr_curriculum.training.protocol import report_losses
from cxr_curriculum.training.runs import load_model
from tests.building import WORK, Builder, write_dataset
from tests.methods.lstm.toy_reports import CPU, toy_examples, toy_model

EXAMPLES = pl.DataFrame({"id": [f"s{row}" for row in range(40)]})
OWN = """
import numpy as np

def surprising(step, power):
    rows = step.take(step.batch_size)
    losses = step.losses(rows)
    last = step.memory.setdefault("last", np.ones(len(step.examples), np.float32))
    weights = (losses / last[rows]) ** power * step.rng.uniform(0.9, 1) + step.scores["d5"][rows] / 100
    last[rows] = losses
    step.trace["power"] = power
    return rows, weights
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "own_routes", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    Path("own_routes.py").write_text(OWN)
    write_dataset()
    routes = {"mine": {"path": "own_routes:surprising", "settings": {"power": 1}, "scores": "d5"}}
    return lambda **experiments: Builder(experiments=experiments, extensions={"routes": routes})


def following(name, duration=None, scores=None, **settings):
    choice = CurriculumChoice(function=ROUTES[name].path, settings=ROUTES[name].settings | settings)
    scored = {} if scores is None else {"difficulty_held_out_loss": EXAMPLES.with_columns(score=scores).reverse()}
    return Following(choice, {"train": EXAMPLES} | scored, duration, 4, 0)


def task(builder, name):
    return builder.task(WORK / f"runs/{name}/seed0/weights.safetensors")


def test_self_paced_takes_the_lowest_losses_of_a_shrinking_stretch_of_the_epochs(tmp_path):
    write_json({"steps": 4}, tmp_path / "duration.json")
    route, epochs = following("self_paced", tmp_path / "duration.json"), Plain(40, 4, 0)
    for candidates in (40, 8, 6, 5, 4, 4):  # 4 over the root of step / 4
        assert sorted(route.draw(lambda rows: rows / 10).rows) == sorted(epochs.take(candidates))[:4]


def test_reducible_passes_over_what_is_learnt_and_what_cannot_be():
    now, held_out = np.repeat([0.1, 5, 3, 0.1], [18, 9, 4, 9]), np.repeat([0.1, 5, 1, 0.1], [18, 9, 4, 9])
    assert sorted(following("reducible", scores=held_out).draw(now.__getitem__).rows) == [27, 28, 29, 30]


@pytest.mark.parametrize("loss", [0, 0.5, 1.9, 2, 2.5, 9])
def test_superloss_weights_minimise_the_papers_loss(loss):
    def superloss(weight):
        return (loss - 2) * weight + 0.5 * math.log(weight) ** 2

    best = minimize_scalar(superloss, bounds=(1e-6, math.e), method="bounded").x
    assert superloss_weights(np.array([loss]), 2, 0.5)[0] == pytest.approx(best, abs=1e-4)


def test_superloss_follows_the_running_mean():
    route = following("superloss", momentum=0.75)
    first, second = (route.draw(lambda rows, loss=loss: np.full(4, loss)).emphasis for loss in (4.0, 8.0))
    assert first == pytest.approx(1)
    assert second == pytest.approx(superloss_weights(np.full(4, 8), 5, 1))


@pytest.mark.parametrize("kind", [Objective, CrossEntropy])
def test_a_weight_counts_as_repeating_the_report(kind, tmp_path):
    examples, vocabulary = toy_examples(tmp_path)
    objective = kind(toy_model("nic", examples, vocabulary), Context({"label_smoothing": 0.1}))

    def gradient(rows, emphasis=None):
        loss, count, _ = objective(MicroBatch(examples.batch(np.array(rows), CPU), np.array(rows), emphasis=emphasis))
        return torch.autograd.grad(loss * count, list(objective.parameters()), allow_unused=True)

    torch.testing.assert_close(gradient([0, 1, 2], np.float32([2, 0, 1])), gradient([0, 0, 2]), atol=1e-4, rtol=1e-4)


def test_full_competence_a_route_that_chooses_nothing_and_a_recorded_run_train_as_the_baseline_does(project):
    builder = project(
        full={"like": "nic", "curriculum": {"route": "self_paced", "schedule": {"initial_competence": 1}}},
        all={"like": "nic", "curriculum": {"route": "reducible", "settings": {"reducible": {"share": 1}}}},
        mapped={"like": "nic", "curriculum": {"scores": ["confidence", "variability"]}},
        cmcl={"like": "nic", "curriculum": {"scores": ["d1", "d2", "d3"], "schedule": {"initial_competence": 1}}},
    )
    names = ("nic", "full", "all", "cmcl", "mapped.history.plain")
    assert len({builder.make(WORK / f"runs/{name}/seed0/weights.safetensors").read_bytes() for name in names}) == 1
    assert read_table(WORK / "runs/nic/seed0/trace.parquet").columns == ["step", "loss", "rows"]

    history = read_table(WORK / f"runs/{names[-1]}/seed0/trace.parquet")["history"].drop_nulls().to_list()
    probabilities = np.exp(-np.array(history))
    assert probabilities.shape == (4, 7)
    for name, expected in (("confidence", 1 - probabilities.mean(0)), ("variability", probabilities.std(0))):
        scores = read_table(builder.make(WORK / f"difficulty/{name}/seed0.parquet"))["score"]
        assert scores.to_list() == pytest.approx(expected)


def test_held_out_losses_are_from_models_and_earlier_stages_without_the_patient(project):
    builder = project(later={"like": "nic", "init_from": "nic", "curriculum": {"route": "reducible"}})
    inputs = task(builder, "later").run().inputs()
    folds, scores = folds_of(inputs["train"], 2, 0), inputs["difficulty_held_out_loss"]["score"].to_numpy()
    for fold in range(2):
        name, rows = f"fold{fold + 1}of2.plain", np.flatnonzero(folds == fold)
        first, second = (task(builder, f"{stage}.{name}").run() for stage in ("nic", "later"))
        assert second.files["start_weights"].parent == first.folder
        for run in (first, second):
            assert run.inputs()["train"]["id"].equals(inputs["train"]["id"].filter(folds != fold))
        model = load_model(second.model, second.folder / "model.json", second.folder / "weights.safetensors")
        losses = np.divide(*report_losses(model, model.examples(inputs["train"], inputs), rows, 4))
        assert len(rows) and scores[rows] == pytest.approx(losses)


@pytest.mark.parametrize(
    ("like", "curriculum"),
    [
        ("git-mv-c-cls", {"route": "superloss"}),
        ("cnn_hlstm", {"route": "self_paced", "duration": 3}),
        ("nic", {"route": "mine", "settings": {"mine": {"power": 0.5}}}),
    ],
)
def test_looking_ahead_and_resuming_change_no_byte(project, tmp_path, monkeypatch, like, curriculum):
    training = {"epochs": 3, "batch_size": 3, "micro_batch_size": 2, "early_epochs": 0}
    in_line = task(project(ours={"like": like, "curriculum": curriculum, "training": training}), "ours").run()
    ahead = in_line.model_copy(update={"folder": tmp_path, "workspace": tmp_path})
    in_line()
    monkeypatch.setattr(feed, "AHEAD_ON", ("cpu",))
    cut_short(ahead, 4)
    ahead()
    for name in ("weights.safetensors", "trace.parquet"):
        assert (ahead.folder / name).read_bytes() == (in_line.folder / name).read_bytes()


def test_an_own_route_gets_its_settings_and_weighs_micro_batches_as_a_whole_one(project):
    keys = {"like": "nic", "model": {"dropout": 0}, "curriculum": {"route": "mine", "settings": {"mine": {"power": 2}}}}
    builder = project(whole=keys, parts=keys | {"training": {"micro_batch_size": 3, "patience": 99}})
    whole, parts = (read_table(builder.make(WORK / f"runs/{name}/seed0/trace.parquet")) for name in ("whole", "parts"))
    assert parts["loss"].to_list() == pytest.approx(whole["loss"].to_list(), 1e-4)
    assert set(whole["power"]) == {2}
    made_with = read_json(WORK / "runs/whole/seed0/provenance.json")["experiment"]
    assert made_with["curriculum"]["settings"] == {"mine": {"power": 2}}
    assert list(made_with["own_code"]) == ["own_routes:surprising"]


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (lambda step: step.take(4), "`rows, None`"),
        (lambda step: (step.take(3), None), "must return 4 rows"),
        (lambda step: ([0, 1, 2, 40], None), "from 0 to 39"),
        (lambda step: (step.take(4), [1, 1, -1, 1]), "weight of 0 or more"),
        (lambda step: (step.take(4), step.memory.update(seen={1})), r"a set in `step.memory\['seen'\]`"),
    ],
)
def test_a_wrong_answer_is_refused(route, message):
    curriculum = following("self_paced")
    curriculum.route = route
    with pytest.raises(UserError, match=message):
        curriculum.draw(None)


@pytest.mark.parametrize(
    ("curriculum", "message"),
    [
        ({"route": "selfpaced"}, "is no route.*self_paced"),
        ({"route": "superloss", "scores": "d1"}, "scores` would do nothing"),
        ({"route": "superloss", "pacing": "linear"}, "pacing` would do nothing"),
        ({"route": "reducible", "settings": {"reducible": {"share": 2}}}, "settings.reducible.share"),
        ({"route": "mine", "settings": {"mine": {"powr": 2}}}, "mine.powr` is unknown"),
    ],
)
def test_settings_that_make_no_sense_are_refused(curriculum, message):
    with pytest.raises(UserError, match=message):
        Builder(experiments={"x": {"like": "nic", "curriculum": curriculum}}, extensions={"routes": {"mine": "a:b"}})
