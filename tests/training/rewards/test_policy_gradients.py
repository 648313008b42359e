"""`scst` and `grpo` in the loop's own step, on toy models."""

from pathlib import Path

import numpy as np
import pytest
import torch

from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.errors import UserError
from cxr_curriculum.training import loop
from cxr_curriculum.training.feed import MicroBatch
from cxr_curriculum.training.protocol import Samples
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings
from tests.methods.lstm.toy_reports import CPU, REPORTS, toy_examples, toy_model
from tests.training.rewards.toy_rewards import objective

SIDES = ["left .", "right .", "clear . clear ."]
ALL = np.arange(len(REPORTS))
NAN = np.nan
both = pytest.mark.parametrize("name", ["scst", "grpo"])


def tuned(model, examples, steps, name="grpo", size=4, rate=0.01, **keys):
    settings = TrainingSettings(batch_size=size, learning_rate=rate)
    own = objective(model, examples.references, name, **keys)
    state = loop.start_training(model, Plain(size, size, 0), settings, 0, Path(), objective=own)
    for _ in range(steps):
        loop.take_step(state, examples, settings, 10**6)
    loop._read_losses(state)
    return state


@both
@pytest.mark.parametrize(
    ("rewards", "sides"),
    [
        ({"right_side": 1}, ["left", "right"]),
        ({"right_side": -1}, ["right", "left"]),
        ("wrong_side", ["right", "left"]),
    ],
)
def test_it_finds_the_best_policy_and_with_the_sign_turned_the_worst(name, rewards, sides):
    """Two sentences of one word can be written, so the best is not to stop, and to name the image's side twice."""
    examples, vocabulary = toy_examples(None, SIDES)
    model = toy_model("cnn_hlstm", examples, vocabulary)
    tuned(model, examples, 40, name, size=2, rewards=rewards, samples=16, kl=0)
    with torch.no_grad():
        assert model.generate(examples.batch(np.arange(2), CPU)) == [f"{side} . {side} ." for side in sides]


def test_each_reward_is_standardised_in_its_group_and_then_weighted():
    model = toy_model("nic", *toy_examples(None))
    grpo, scst = (
        objective(model, REPORTS, name, samples=2, rewards={"bleu4": 1, "letters": 3}) for name in ("grpo", "scst")
    )
    # (rewards, examples, group). The second example's first reward differs by rounding alone.
    scores = np.array([[[0.1, 0.3], [0.3, 0.1 + 0.2], [NAN, 1]], [[900, 100], [1, 2], [NAN, NAN]]])
    assert grpo.advantages(scores) == pytest.approx(np.array([[-1 + 3, 1 - 3], [-3, 3], [0, 0]]))
    # The greedy report is last. Both samples beat it in the first example, and in the second it has no reward.
    scores = np.array([[[3, 3, 0], [0, 2, NAN]], np.zeros((2, 3))])
    assert scst.advantages(scores) == pytest.approx(np.array([[3 / 2**0.5] * 2, [-1, 1]]))


def test_the_kl_term_starts_at_0_despite_dropout_and_holds_the_model_near_its_start():
    def kl(weight):
        examples, vocabulary = toy_examples(None)
        model = toy_model("nic", examples, vocabulary, dropout=0.5)
        state = tuned(model, examples, 12, rewards="letters", kl=weight)
        assert model.training
        return state.progress.figures["kl"]

    loose, tight = kl(1e-6), kl(10)
    assert loose[0] == tight[0] == 0
    assert 0 < 5 * tight[-1] < loose[-1]


def test_the_share_of_cross_entropy_is_that_share_of_the_usual_loss():
    examples, vocabulary = toy_examples(None)
    model, piece = toy_model("cnn_hlstm", examples, vocabulary), MicroBatch(examples.batch(ALL, CPU), ALL)

    def loss(share):
        torch.manual_seed(0)
        return objective(model, REPORTS, rewards="letters", cross_entropy=share)(piece).value.item()

    # This model has a token for each word and full stop, so the two losses are on one scale.
    assert loss(0.25) == pytest.approx(0.75 * loss(0) + 0.25 * model(piece.batch).objective.item(), rel=1e-5)


@both
def test_micro_batches_give_the_whole_batchs_gradient_and_figures(name):
    examples, vocabulary = toy_examples(None)

    def step(size):
        model = toy_model("nic", examples, vocabulary)
        own = objective(model, REPORTS, name, samples=2, cross_entropy=0.3, rewards="letters cider f1_example")
        model.lexicon.output.bias.data += torch.linspace(0, 1, len(vocabulary.words))  # away from its start

        def sample(batch, count, _):
            drawn = [[*report[-1][: 1 + number], 1] for report in batch.sentences for number in range(count)]
            return Samples([vocabulary.decode(tokens[:-1]) for tokens in drawn], drawn)

        model.sample = sample
        state = loop.start_training(model, Plain(4, 4, 0), TrainingSettings(), 0, Path(), objective=own)
        pieces = [MicroBatch(examples.batch(rows, CPU), rows) for rows in np.split(ALL, range(size, 4, size))]
        return loop._backward(state, pieces, CPU), [parameter.grad for parameter in model.parameters()]

    torch.testing.assert_close(step(3), step(4))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_weight_learns_in_mixed_precision(device):
    examples, vocabulary = toy_examples(None)
    model = toy_model("cnn_hlstm", examples, vocabulary).to(device)
    with torch.autocast(device, torch.bfloat16):
        loss = objective(model, REPORTS, rewards="letters")(MicroBatch(examples.batch(ALL, torch.device(device)), ALL))
    loss.value.backward()
    assert all(parameter.grad.any() and parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_policy_loss_is_not_taken_for_divergence_as_a_likelihood_would_be(tmp_path):
    def run(**changes):
        examples, vocabulary = toy_examples(None)
        model = toy_model("nic", examples, vocabulary)
        vars(own := objective(model, REPORTS, rewards="letters")).update(changes)
        settings = TrainingSettings(epochs=3, batch_size=4, learning_rate=2, early_epochs=0)
        given = model, Plain(4, 4, 0), examples, examples, settings, SearchSettings()
        return loop.train(*given, seed=0, objective=own, run_folder=tmp_path, workspace=tmp_path)

    assert len(run().trace) == 3
    with pytest.raises(UserError, match="diverged"):
        run(is_likelihood=True)
