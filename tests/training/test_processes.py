"""Two processes on gloo against one. Starting them is slow, so one start serves every test of results."""

import logging
from functools import partial
from pathlib import Path

import pytest
import torch
from polars.testing import assert_frame_equal
from safetensors.torch import load_file

from cxr_curriculum.commands.selftest.checks import cut_short
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.miniature import write_miniature
from cxr_curriculum.storage import read_json, read_table
from cxr_curriculum.training.processes import SINGLE_PROCESS, ProcessGroup, in_processes
from tests.building import WORK, Builder, write_dataset

STILL = {"model": {"dropout": 0}}
# Seven examples in batches of three: the last step of all has fewer examples than processes.
THREES = {"epochs": 1, "batch_size": 3, "learning_rate": 0.01, "early_epochs": 0}
EXPERIMENTS = {
    "dual": {"like": "hlstm_att_dual", "training": THREES | {"epochs": 4, "micro_batch_size": 1}} | STILL,
    "routed": {
        "like": "cnn_hlstm",
        "curriculum": {"scores": ["d1", "d3"], "duration": 4},
        "training": THREES | {"epochs": 4},
    }
    | STILL,
    "weighed": {"like": "nic", "curriculum": {"route": "superloss"}, "training": THREES | {"epochs": 4}} | STILL,
    "views": {"like": "git-mv-c-cl", "small": {"dropout": 0}, "training": THREES | {"epochs": 4}},
    "drafts": {"like": "best"} | STILL,
    "adapted": {"model": "vlm", "weights": "llava", "text": {"report_tokens": 6}, "training": THREES | {"epochs": 2}},
    "dropping": {"like": "nic", "training": THREES | {"epochs": 4}},
}
ALIKE = ["dual", "routed", "weighed", "views", "drafts", "adapted"]


def under(run, name):
    (folder := Path(name, run.folder.parent.name).absolute()).mkdir(parents=True, exist_ok=True)
    return run.model_copy(update={"folder": folder, "workspace": folder})


def work(runs, group):
    for run in runs.values():
        under(run, "two")(group)
    under(runs["routed"], "one_then_two")(group)
    cut_short(under(runs["routed"], "two_then_one"), 4, group)
    cut_short(under(runs["dropping"], "two_then_two"), 4, group)
    under(runs["dropping"], "two_then_two")(group)
    group.gather(None)
    if not group.is_main:
        raise UserError("The second process has a complaint.")
    group.gather(None)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder, records = tmp_path_factory.mktemp("processes"), []
    handler = logging.Handler()
    handler.emit = records.append
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("CXR_DEVICE", "cpu")
        patch.setattr(logging.getLogger("cxr_curriculum"), "handlers", [handler])
        write_dataset(views=("PA", "LL", "LL", "AP"))
        write_miniature(Path("llava"))
        builder = Builder(experiments=EXPERIMENTS)
        runs = {name: builder.task(WORK / f"runs/{name}/seed0/weights.safetensors").run() for name in EXPERIMENTS}
        for run in runs.values():
            under(run, "one")(SINGLE_PROCESS)
        cut_short(under(runs["routed"], "one_then_two"), 4)
        with pytest.raises(UserError) as raised:
            in_processes(partial(work, runs), 2)
        under(runs["routed"], "two_then_one")(SINGLE_PROCESS)
    return folder, raised.value, [record.getMessage() for record in records]


def assert_alike(first, second, tolerance=1e-3):
    weights = (load_file(each / "weights.safetensors") for each in (first, second))
    torch.testing.assert_close(*weights, atol=tolerance, rtol=0)
    for table in ("trace.parquet", "curves.parquet"):
        assert_frame_equal(read_table(first / table), read_table(second / table), check_exact=not tolerance)


@pytest.mark.parametrize("name", ALIKE)
def test_two_processes_equal_one(done, name):
    assert_alike(done[0] / "one" / name, done[0] / "two" / name)
    assert read_json(done[0] / "two" / name / "provenance.json")["processes"] == 2


@pytest.mark.parametrize("order", ["one_then_two", "two_then_one"])
def test_resumes_with_another_number_of_processes(done, order):
    assert_alike(done[0] / "one/routed", done[0] / order / "routed")
    assert done[2].count(f"Resuming {done[0] / order / 'routed'} from step 4.") == 1


def test_resuming_with_as_many_is_exact_even_with_dropout(done):
    assert_alike(done[0] / "two/dropping", done[0] / "two_then_two/dropping", tolerance=0)


def test_any_processs_message_reaches_the_user(done):
    assert str(done[1]) == "The second process has a complaint."


def test_shares_cover_a_batch_once_and_the_leader_always_has_one():
    for size in range(1, 6):
        for count in range(1, 12):
            shares = [list(range(count))[ProcessGroup(rank, size).shard(count)] for rank in range(size)]
            assert [row for share in shares for row in share] == list(range(count))
            assert shares[0] and max(map(len, shares)) - min(map(len, shares)) <= 1


def test_the_number_of_processes_reruns_nothing(made_up_pixels):
    Builder().run("nic")
    again = Builder(processes_per_run=2)
    weights = WORK / "runs/nic/seed0/weights.safetensors"
    assert again.task(weights).processes == 2
    assert again.plan.recipes.find(str(weights))[0].spec(0) == Builder().plan.recipes.find(str(weights))[0].spec(0)
    again.run("nic")
    assert again.trained == []


@pytest.mark.gpu
def test_two_gpus_equal_one(made_up_pixels):
    if torch.cuda.device_count() < 3:
        pytest.skip("needs three GPUs, as this process holds one")
    run = Builder(experiments=EXPERIMENTS).task(WORK / "runs/dual/seed0/weights.safetensors").run()
    in_processes(under(run, "two"), 2)
    in_processes(under(run, "one"), 1)
    one, two = (read_table(under(run, name).folder / "trace.parquet")["loss"].to_list() for name in ("one", "two"))
    assert two == pytest.approx(one, rel=0.05)
