"""Experiments that are tuned on rewards, through the rules' own programs."""

from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from cxr_curriculum.commands.selftest.checks import cut_short
from cxr_curriculum.engine.resources import request
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.miniature import write_miniature
from cxr_curriculum.plan.rewards import check_can_be_tuned
from cxr_curriculum.storage import read_table
from tests.building import WORK, Builder, write_dataset
from tests.training.rewards import toy_rewards

METRICS = {"letters": {"path": f"{toy_rewards.__name__}:letters", "memory_mb": 7000}}
OBJECTIVE = {"name": "grpo", "cross_entropy": 0.1, "rewards": {"letters": 1, "f1_example": 1, "no_repetition": 0.1}}
BRIEF = {"epochs": 1, "batch_size": 4, "learning_rate": 0.01, "warmup_steps": 0, "early_epochs": 0}
STARTS = {
    "lstm": {"like": "hlstm_att_dual"},
    "gitlike": {"like": "git-mv-c"},
    "adapted": {"model": "vlm", "weights": "llava", "text": {"report_tokens": 6}},
}
EXPERIMENTS = {name: keys | {"training": BRIEF} for name, keys in STARTS.items()}
EXPERIMENTS |= {f"{name}_tuned": {"like": name, "init_from": name, "objective": OBJECTIVE} for name in STARTS}
EXPERIMENTS["critic"] = {"like": "lstm_tuned", "objective": "scst", "training": {"epochs": 2, "micro_batch_size": 3}}
EXPERIMENTS["paced"] = {"like": "critic", "curriculum": {"scores": ["reward_spread", "d3"], "duration": 3}}
project = partial(Builder, extensions={"metrics": METRICS}, labeller={"name": "rules"})


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("rewarded")):
        write_dataset()
        write_miniature(Path("llava"))
        return folder, project(experiments=EXPERIMENTS)


@pytest.fixture
def builder(built, monkeypatch):
    monkeypatch.chdir(built[0])
    return built[1]


def weights_of(name):
    return WORK / f"runs/{name}/seed0/weights.safetensors"


@pytest.mark.parametrize("name", STARTS)
def test_a_method_is_tuned_from_its_first_stage_and_its_curves_show_how(builder, name):
    folder = builder.make(weights_of(f"{name}_tuned")).parent
    curves, trace = (read_table(folder / f"{table}.parquet") for table in ("curves", "trace"))
    shown = ["reward_letters", "reward_f1_example", "reward_no_repetition", "kl", "sample_length", "sample_distinct"]
    assert np.isfinite(curves.select(shown).to_numpy()).all()
    assert trace["kl"][0] == pytest.approx(0, abs=1e-8)
    assert trace["kl"][1] > 1e-7


@pytest.mark.parametrize("name", ["lstm_tuned", "paced"])
def test_resuming_gives_the_same_bytes(builder, name):
    whole = builder.make(weights_of(name)).parent
    (folder := Path("resumed", name)).mkdir(parents=True)
    run = builder.task(weights_of(name)).run().model_copy(update={"folder": folder, "workspace": folder})
    cut_short(run, 1)
    assert (folder / "checkpoint.pt").exists()
    run()
    for file in ("weights.safetensors", "curves.parquet", "trace.parquet"):
        assert (folder / file).read_bytes() == (whole / file).read_bytes(), file


def test_the_spread_of_rewards_is_that_under_the_starting_model(made_up_pixels):
    objective = {"name": "grpo", "samples": 200, "rewards": {"letters": -2}}
    paced = {"like": "nic", "init_from": "nic", "objective": objective, "curriculum": "reward_spread"}
    builder = project(experiments={"paced": paced})
    scores = read_table(builder.make(WORK / "difficulty/reward_spread/seed0.parquet"))["score"]
    assert builder.trained == ["nic"]
    model, inputs = builder.model("nic"), builder.task(weights_of("nic")).run().inputs()
    batch = model.examples(inputs["train"], inputs).batch(np.arange(7), torch.device("cpu"))
    letters = np.reshape(list(map(len, model.sample(batch, 200, 1).reports)), (7, -1))
    assert scores.to_list() == pytest.approx(2 * letters.std(1), rel=0.25)


def test_a_job_asks_for_what_its_rewards_declare(builder):
    def memory(name):
        return request(builder.config, builder.task(weights_of(name)).job.spec, 0, 1)["mem_mb"]

    assert memory("lstm_tuned") == memory("lstm") + 7000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objective": {"name": "grpo", "rewards": "rouge"}}, "`rouge` is not a metric. Did you mean `rouge_l`"),
        ({"objective": {"name": "grpo", "rewards": ["f1_macro"]}}, "`f1_macro` is a score of a whole split"),
        ({"objective": {"name": "scst", "rewards": ["meteor"]}}, "such as `meteor_nltk`"),
        ({"objective": {"name": "scst", "rewards": ["f1_abnormal_given"]}}, "needs the dataset's own labels"),
        ({"objective": {"name": "scst", "rewards": {"bleu4": 0}}}, "at least one"),
        ({"objective": {"name": "grpo", "samples": 1}}, "2 or more"),
        ({"objective": "grpo", "findings": "prompt"}, "has its sentences vetted"),
        ({"objective": "grpo", "like": "best"}, "a search of its own"),
        ({"curriculum": "reward_spread"}, "needs rewards"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(keys, message):
    with pytest.raises(UserError, match=message):
        project(experiments={"mine": {"like": "cnn_hlstm"} | keys})


def test_an_own_model_that_cannot_sample_fails_the_check(tmp_path, monkeypatch):
    (tmp_path / "mute.py").write_text("from cxr_curriculum.methods.lstm.base import LstmModel\nclass M(LstmModel): ...")
    monkeypatch.syspath_prepend(tmp_path)
    tuned = {"tuned": {"like": "mute", "objective": "grpo"}}
    builder = Builder(extensions={"models": {"mute": {"path": "mute:M"}}}, experiments=tuned)
    with pytest.raises(UserError, match="M has no `sample`"):
        check_can_be_tuned(builder.plan.experiments["tuned"])
