import subprocess
import sys

import pytest
import torch
from transformers import get_scheduler

from cxr_curriculum.errors import UserError
from cxr_curriculum.training import loop
from cxr_curriculum.training.optimiser import OPTIMISERS, AdamW, rate_factor
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings
from tests.methods.lstm.toy_reports import toy_examples, toy_model
from tests.training.test_loop import run

TRAINS = """
import sys
from tests.building import Builder, write_dataset
write_dataset()
Builder().run("cnn_hlstm-d3")
assert not {"torch._dynamo", "scipy.special", "transformers"} & sys.modules.keys()
"""


def test_it_takes_the_steps_of_torchs_own():
    found = []
    for kind in (AdamW, torch.optim.AdamW):
        weights = torch.linspace(-1, 1, 9).requires_grad_()
        optimizer = kind([weights], 0.1, weight_decay=0.01, fused=True)
        for _ in range(3):
            (weights**3).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
        found.append(weights)
    assert torch.equal(*found) and not torch.equal(found[0], torch.linspace(-1, 1, 9))


def test_an_lstm_trains_and_writes_without_the_slow_imports(tmp_path, pytestconfig):
    code = f"import sys; sys.path.insert(0, {str(pytestconfig.rootpath)!r}){TRAINS}"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("schedule", ["constant", "linear", "cosine"])
def test_a_schedule_is_that_of_transformers_after_its_warm_up(schedule):
    settings = TrainingSettings(schedule=schedule, warmup_steps=3, batch_size=4)
    name = "constant_with_warmup" if schedule == "constant" else schedule
    theirs = get_scheduler(name, torch.optim.SGD([torch.zeros(1)]), 3, 20).lr_lambdas[0]
    ours = [rate_factor(settings, step, 4 * step, 80) for step in range(20)]
    assert ours == pytest.approx([1 / 3, 2 / 3, 1, *map(theirs, range(3, 20))])


@pytest.mark.parametrize(("every", "expected"), [(None, [1, 1, 0.1, 0.1]), (1, [1, 0.1, 0.01, 0.001])])
def test_the_step_schedule_falls_at_whole_epochs(every, expected):
    settings = TrainingSettings(schedule="step", epochs=4, step_epochs=every)
    for seen in (0, 9):
        assert [rate_factor(settings, 5, 10 * epoch + seen, 40) for epoch in range(4)] == pytest.approx(expected)


def test_a_part_learns_at_its_own_rate(tmp_path):
    model = run(tmp_path, "nic", epochs=1, rates={"lexicon": 0.5, "image": None})[0]
    examples, vocabulary = toy_examples(tmp_path)
    before = toy_model("nic", examples, vocabulary).state_dict()
    moved = {name: (value - before[name]).abs().max().item() for name, value in model.named_parameters()}
    # Adam's first step moves every weight by the rate.
    assert moved == pytest.approx({name: 0.5 if name.startswith("lexicon") else 0.01 for name in moved}, rel=0.01)
    with pytest.raises(UserError, match="no part `encoder` learns"):
        run(tmp_path / "other", "nic", rates={"encoder": 0.1})


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_every_optimiser_resumes_to_the_same_bytes(tmp_path, monkeypatch, optimiser):
    settings = {"optimiser": optimiser, "schedule": "cosine", "rates": {"lexicon": 0.02}, "max_gradient_value": 0.01}
    whole = run(tmp_path / "whole", epochs=4, **settings)[1].trace
    take_step = loop.take_step

    def interrupted(state, *others):
        take_step(state, *others)
        if state.progress.step == 2:
            loop._validate(state, others[0], 2.0, others[1], SearchSettings())
            state.save()
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "take_step", interrupted)
        run(tmp_path / "cut", epochs=4, **settings)
    assert run(tmp_path / "cut", epochs=4, **settings)[1].trace.equals(whole) and whole["loss"][3] < whole["loss"][0]
