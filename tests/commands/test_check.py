import sys

import pytest
import yaml

from benchmarks.fake_datasets import hospital
from cxr_curriculum.commands.cli import main
from cxr_curriculum.plan.hardware import Gpus
from tests.encoder.tiny_resnet import save_tiny_resnet


@pytest.fixture
def cxr(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_tiny_resnet(tmp_path / "resnet")
    hospital.write_hospital(tmp_path / "export", studies=20)
    clinic = hospital.SETTINGS | {"root": "export"}
    config = {"dataset": "clinic", "preset": "cpu", "encoder": {"weights": "resnet"}, "datasets": {"clinic": clinic}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cxr", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        lines = capsys.readouterr().out.splitlines()
        return stopped.value.code, [line for line in lines if line.startswith("FAILED")], lines

    return run


def test_a_sound_project_passes(cxr):
    status, failed, lines = cxr("check")
    assert (status, failed) == (0, [])
    assert lines[0].startswith("Dataset: clinic. Preset: cpu.")
    assert "ok      dataset clinic" in lines


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("datasets={clinic: {root: absent}}", "absent does not exist"),
        ("datasets={clinic: {columns: {report: Born}}}", "has findings or an impression"),
        ("encoder={weights: ./absent}", "./absent"),
        ("encoder={source: chexpert}", "`encoder.source`"),
        ("git={weights: ./absent}", "`git.weights`"),
        ("extensions={difficulties: {mine: {file: absent.csv}}}", "absent.csv does not exist"),
        ("extensions={models: {mine: {path: 'absent_module:Model'}}}", "Cannot find the module"),
    ],
)
def test_each_fault_fails_one_line(cxr, setting, message):
    status, (failure,), _ = cxr("check", setting)
    assert status == 1
    assert message in failure


def test_damaged_images_are_counted(cxr, tmp_path):
    for image in (tmp_path / "export").rglob("IM*"):
        image.write_bytes(image.read_bytes()[:-2000])
    assert "20 of 20 sampled images" in cxr("check")[1][0]


def test_one_papers_check_ignores_the_others_weights(cxr):
    assert cxr("check", "--paper", "cmcl", "git={weights: ./absent}")[0] == 0


def test_fetch_needs_weights_and_no_data(cxr):
    assert cxr("fetch", "encoder={source: chexpert}", "datasets={clinic: {root: absent}}")[0] == 0
    assert cxr("fetch", "encoder={weights: ./absent}")[0] == 1


@pytest.mark.parametrize("setting", ["preset", "data_dir=2024-13-45", "data_dir=~nobody-of-this-name"])
def test_a_malformed_setting_is_one_line(cxr, setting):
    assert cxr("check", setting)[0].startswith("Error: ")


def test_no_gpu_is_never_ok(cxr, monkeypatch):
    monkeypatch.setattr("cxr_curriculum.plan.hardware.ask_torch", lambda: Gpus(absent="torch finds none."))
    status, _, lines = cxr("check", "--paper", "cmcl")
    assert status == 0
    assert lines[0].endswith("Device: cpu.")
    assert lines[-1].startswith("warning GPU: ")
