"""`cxr selftest` passes, and each of its checks fails on the fault that it is there for."""

import json
import socket
import sys
from dataclasses import replace

import pytest
import torch

from cxr_curriculum.commands.cli import main
from cxr_curriculum.commands.selftest import checks as selftest
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.encoder.resnet.cpu import FoldedResNet
from cxr_curriculum.methods.git.decoding import Cache
from cxr_curriculum.methods.lstm.flat import Nic
from cxr_curriculum.methods.lstm.words import WordDecoder
from cxr_curriculum.methods.registry import all_methods
from cxr_curriculum.runtime import devices
from cxr_curriculum.training.processes import SINGLE_PROCESS, ProcessGroup
from cxr_curriculum.training.state import TrainingState

OWN_METHOD = """
from cxr_curriculum.methods.lstm.method import LstmMethod
from cxr_curriculum.methods.lstm.flat import Nic

class Mute(Nic):
    def generate(self, batch, beam_size=1):
        return [""] * len(batch.pooled)

class Mine(LstmMethod):
    model = "selftest_own:Mute"

    def __init__(self):
        self.fields = ()
"""


@pytest.fixture
def cxr(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(selftest, "STEPS", 4)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(socket, "socket", None)
    for name in ("PATH", "CXR_DEVICE", "HF_HUB_OFFLINE"):
        monkeypatch.setenv(name, "")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cxr", "selftest", *arguments])
        devices.release_cards()
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr().out

    yield run
    devices.release_cards()


def test_every_method_passes_and_a_users_broken_one_fails(cxr, tmp_path):
    (tmp_path / "selftest_own.py").write_text(OWN_METHOD)
    status, printed = cxr("--device", "cpu", "--json", "extensions={methods: {mine: 'selftest_own:Mine'}}")
    result = json.loads(printed)
    assert (status, result["device"]) == (1, "cpu")
    assert [name for name, check in result["checks"].items() if not check["ok"]] == ["mine.generates"]
    assert {f"{name}.resumes" for name in [*all_methods({}, {}), "mine"]} <= result["checks"].keys()
    assert not (tmp_path / "results").exists()


def test_prints_a_line_a_check(cxr, monkeypatch):
    monkeypatch.setattr(selftest, "all_checks", lambda _: {"first": lambda: {"ok": True, "its_limit": 0.5}})
    status, printed = cxr("--device", "cpu")
    assert (status, printed.splitlines()[1:]) == (0, ["ok      first: its limit 0.5", "All 1 checks passed."])


def test_a_device_that_is_not_there_is_one_line(cxr):
    assert cxr("--device", "cuda:99")[0].startswith("Error: ")


@pytest.mark.gpu
def test_passes_on_the_gpu(cxr, monkeypatch):
    monkeypatch.setattr(selftest, "STEPS", 100)
    status, printed = cxr("--device", "cuda")
    assert status == 0, printed


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("selftest"))
        patch.setattr(selftest, "choose_device", lambda: selftest.CPU)
        patch.setattr(selftest, "STEPS", 60)
        two = {name: all_methods({}, {})[name] for name in ("nic", "git")}
        patch.setattr(selftest, "experiments_of", lambda _: type("Experiments", (), {"methods": two}))
        patch.setattr("cxr_curriculum.training.runs.choose_device", lambda: selftest.CPU)
        found = selftest.all_checks(load_config({"processes_per_run": 2}))
        assert found["nic.trains"]()["ok"] and found["git.trains"]()["ok"]
        yield found


def altered(owner, name, change):
    """A fault that passes a function's result, and its arguments, through `change`."""
    original = getattr(owner, name)
    return lambda patch: patch.setattr(owner, name, lambda *given: change(original(*given), *given))


def scaled(factor):
    return altered(Nic, "forward", lambda losses, _, batch: replace(losses, objective=losses.objective * factor(batch)))


def forget_moments(restored, state):
    state.optimizer.state.clear()
    return restored


class Deaf(ProcessGroup):
    """Its gradients never meet the other process's."""

    def all_reduce(self, values):
        return values

    def data_parallel(self, module):
        return module


drift = iter(range(1, 99))
FAULTS = [
    ("device", lambda patch: patch.setattr(selftest, "may_have_gpu", lambda: True)),
    ("encoder", altered(FoldedResNet, "__call__", lambda maps, *_: maps.transpose(1, 2))),
    ("nic.resumes", altered(TrainingState, "restore", forget_moments)),
    ("nic.resumes", lambda patch: patch.setattr(TrainingState, "restore", lambda _: False)),
    ("nic.generates", altered(Nic, "generate", lambda reports, *_: reports[1:])),
    ("nic.decoding", altered(WordDecoder, "select", lambda _, decoder, rows: decoder.cell.neg_())),
    ("git.decoding", altered(Cache, "advance", lambda _, cache: cache.positions.zero_())),
    ("nic.fp32", scaled(lambda _: next(drift))),
    ("nic.bf16", scaled(lambda _: torch.nan if torch.is_autocast_enabled("cpu") else 1)),
    ("nic.accumulation", scaled(lambda batch: len(batch.pooled))),
    ("processes", lambda patch: patch.setattr(selftest, "in_processes", lambda work, count: work(Deaf(0, count)))),
    ("nic.trains", scaled(lambda _: 0)),  # last, since it replaces the run
]


@pytest.mark.parametrize(("name", "fault"), FAULTS, ids=[name for name, _ in FAULTS])
def test_each_check_can_fail(checks, name, fault, monkeypatch):
    monkeypatch.setattr(selftest, "may_have_gpu", lambda: False)
    monkeypatch.setattr(selftest, "in_processes", lambda work, _: work(SINGLE_PROCESS))
    if not name.endswith((".resumes", ".trains")):  # which are slower, and pass above
        assert checks[name]()["ok"]
    fault(monkeypatch)
    figures = selftest._figures(checks[name])
    assert not figures["ok"]
    assert "error" not in figures or name == "device"
