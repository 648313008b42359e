import itertools
import threading

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.optim.optimizer import register_optimizer_step_post_hook

from cxr_curriculum.commands.selftest.checks import cut_short
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.consensus.method import ConsensusMethod
from cxr_curriculum.methods.consensus.settings import BestTraining, ConsensusSettings
from cxr_curriculum.methods.lstm.method import LSTM_MODELS
from cxr_curriculum.training import feed, loop
from cxr_curriculum.training.protocol import generate_reports
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings
from tests.building import WORK, Builder, write_dataset
from tests.methods.lstm.toy_reports import REPORTS, toy_examples, toy_model


def run(folder, model_name="cnn_hlstm", device="cpu", **settings):
    folder.mkdir(exist_ok=True)
    examples, vocabulary = toy_examples(folder)
    model = toy_model(model_name, examples, vocabulary).to(device)
    settings = TrainingSettings(**{"batch_size": 4, "learning_rate": 0.01, "early_epochs": 0} | settings)
    curriculum = Plain(4, settings.batch_size, 0)
    trained = loop.train(
        model, curriculum, examples, examples, settings, SearchSettings(), seed=0, run_folder=folder, workspace=folder
    )
    return model, trained, examples


def scripted_scores(monkeypatch, scores):
    remaining = iter(scores)
    monkeypatch.setattr(loop, "validation_scores", lambda *_: {"score": next(remaining)})


def test_validation_is_denser_early_on():
    settings = TrainingSettings(epochs=3, early_epochs=1, early_validations=4)
    assert loop.validation_points(10, settings) == [3, 5, 8, 10, 20, 30]


def test_the_budget_is_met_exactly(tmp_path):
    _, trained, _ = run(tmp_path, epochs=4, batch_size=3)
    assert trained.trace["rows"].list.len().to_list() == [3, 3, 3, 3, 3, 1]


def test_keeps_the_best_weights_and_stops_without_improvement(tmp_path, monkeypatch):
    scripted_scores(monkeypatch, [0.1, 0.5, 0.2, 0.5, 0.9])
    model, trained, _ = run(tmp_path / "long", epochs=9, patience=2)
    assert (trained.selected_step, len(trained.trace)) == (2, 4)
    scripted_scores(monkeypatch, [0.1, 0.5])
    torch.testing.assert_close(model.state_dict(), run(tmp_path / "short", epochs=2)[0].state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("batch_size", "early_epochs", "best", "seen"),
    [(1, 5, 1, 5), (1, 5, 2, 6), (1, 5, 5, 9), (1, 1, 3, 8), (3, 0, 1, 9), (3, 0, 2, 12), (3, 0, 3, 18)],
)
def test_patience_counts_whole_epochs_of_four_examples(tmp_path, monkeypatch, batch_size, early_epochs, best, seen):
    scripted_scores(monkeypatch, itertools.chain(range(best), itertools.repeat(0)))
    _, trained, _ = run(tmp_path, "nic", epochs=6, patience=1, batch_size=batch_size, early_epochs=early_epochs)
    assert trained.trace["rows"].list.len().sum() == seen


def test_best_hands_the_loop_every_key_but_the_selection():
    given = {"warmup_steps": 9, "weight_decay": 0.1, "max_gradient_norm": 1, "patience": 2, "early_epochs": 1}
    usual = {"epochs": 18, "batch_size": 32, "learning_rate": 4e-3, "early_epochs": 0}
    for keys in ({}, given):
        assert ConsensusMethod().training(ConsensusSettings(training=keys)) == TrainingSettings(**usual | keys)
    assert TrainingSettings.model_fields.keys() - BestTraining.model_fields.keys() == {"selection", "keep"}


@pytest.mark.parametrize("name", ["cnn_hlstm", "nic"])
def test_accumulating_gradients_equals_one_large_batch(tmp_path, name):
    whole, parts = (run(tmp_path / str(size), name, epochs=5, micro_batch_size=size)[1] for size in (None, 3))
    assert parts.trace["loss"].to_list() == pytest.approx(whole.trace["loss"].to_list(), 1e-5)


def test_curves_reach_tensorboard(tmp_path):
    _, trained, _ = run(tmp_path, epochs=3)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("loss")] == pytest.approx(trained.curves["loss"].to_list())


@pytest.mark.parametrize(
    ("epochs", "learning_rate", "message"),
    [(5, 1e38, "loss became|not finite"), (30, 30, "by step 9"), (1, 30, "after the last step")],
)
def test_a_diverging_run_names_the_learning_rate(tmp_path, epochs, learning_rate, message):
    with pytest.raises(UserError, match=rf"diverged: .*({message}).* `cmcl\.training\.learning_rate`"):
        run(tmp_path, epochs=epochs, learning_rate=learning_rate)


def test_weights_that_turn_nan_on_the_last_step_leave_no_run(made_up_pixels):
    steps = itertools.count(1)

    def spoil(optimizer, *_):
        if next(steps) == 4:
            optimizer.param_groups[0]["params"][-1].data[0] = torch.nan

    with register_optimizer_step_post_hook(spoil), pytest.raises(UserError, match="not finite after step 4"):
        Builder(checkpoint_seconds=0).run("nic")
    assert next(steps) == 5
    assert not list(WORK.glob("runs/nic/seed0/*.*"))
    assert Builder().predictions("nic").height  # from the last checkpoint, which was sound


def test_a_passing_spike_stops_nothing(tmp_path, monkeypatch):
    factors, backward = itertools.chain([1] * 10, [1000] * 4, itertools.repeat(1)), loop._backward
    monkeypatch.setattr(loop, "_backward", lambda *given: {"loss": backward(*given)["loss"] * next(factors)})
    assert run(tmp_path, epochs=20)[1].trace["loss"].max() > 100


def test_losses_are_read_in_groups(tmp_path):
    examples, vocabulary = toy_examples(tmp_path)
    settings, unread = TrainingSettings(batch_size=1), []
    state = loop.start_training(toy_model("nic", examples, vocabulary), Plain(4, 1, 0), settings, 0, tmp_path)
    for _ in range(loop.UNREAD_STEPS + 1):
        loop.take_step(state, examples, settings, budget=99)
        unread.append(sum(row["loss"] is None for row in state.recent_trace))
    assert unread == [*range(1, loop.UNREAD_STEPS), 0, 1]


@pytest.mark.parametrize("route", ["dynamic", "random", "length", None])
def test_batches_made_ahead_change_nothing_and_resume_exactly(route, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(views=("PA", "LL", "LL", "AP"))  # GIT draws the second view at random
    scored = {"scores": ["d1", "d3"], "duration": 4} if route in ("dynamic", "random") else {}
    training = {"epochs": 4, "batch_size": 3, "micro_batch_size": 2}
    ours = {"like": "git-mv-c-cls", "curriculum": route and {"route": route} | scored, "training": training}
    in_line = Builder(experiments={"ours": ours}).task(WORK / "runs/ours/seed0/weights.safetensors").run()
    ahead = in_line.model_copy(update={"folder": tmp_path, "workspace": tmp_path})
    in_line()

    made_in_line, make = [], feed.BatchLoader._training_pieces

    def noted(*given):
        made_in_line.append(threading.current_thread() is threading.main_thread())
        return make(*given)

    monkeypatch.setattr(feed, "AHEAD_ON", ("cpu",))
    monkeypatch.setattr(feed.BatchLoader, "_training_pieces", noted)
    cut_short(ahead, 4)
    ahead()
    assert sum(made_in_line) == 2  # the first step, and the first after the cut
    for name in ("weights.safetensors", "trace.parquet"):
        assert (ahead.folder / name).read_bytes() == (in_line.folder / name).read_bytes()


def test_running_out_of_memory_names_the_setting(tmp_path, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(loop, "take_step", exhausted)
    with pytest.raises(UserError, match=r"`cmcl\.training\.micro_batch_size`"):
        run(tmp_path)


@pytest.mark.gpu
@pytest.mark.parametrize("name", LSTM_MODELS)
def test_learns_on_the_gpu(name, tmp_path):
    model, _, examples = run(tmp_path, name, "cuda", epochs=120)
    assert generate_reports(model, examples, SearchSettings(beam_size=2)) == REPORTS
