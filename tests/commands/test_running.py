"""The terminal, `cxr status` and `cxr estimate`, on jobs that run in this process."""

import json
import logging
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.commands.estimate import _span, estimate
from cxr_curriculum.commands.lookahead import Lookahead
from cxr_curriculum.commands.selftest.building import FIRST_OUTPUT, OUTPUTS, outputs_of
from cxr_curriculum.commands.status import Status, changed_settings
from cxr_curriculum.commands.trial import mirror
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.run import table_lines
from cxr_curriculum.engine.survey import survey
from cxr_curriculum.plan import checks
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.jobs import all_files
from cxr_curriculum.runtime.progress import Meter, failure_in, progress_of
from cxr_curriculum.runtime.store.entries import Entry, Submission
from tests.building import WORK, Builder, write_dataset
from tests.workflow.projects import Project

RUN = f"{WORK}/runs/cnn_hlstm-d3/seed0/weights.safetensors"
FASTER = {"cmcl": {"training": {"learning_rate": 0.5}}}


def all_due(builder, path=RUN):
    """A survey in which Snakemake would start every job behind `path`."""
    first = Path(path).with_name(FIRST_OUTPUT.get(Path(path).name, Path(path).name))
    recipe, seed = builder.plan.recipes.find(str(first))
    if not recipe or recipe.script not in OUTPUTS:
        return []
    inputs, outputs = recipe.files(seed), outputs_of(recipe.script, first)
    job = {"rule": recipe.script, "spec": json.loads(recipe.spec(seed)), "machine": recipe.machine, "due": True}
    job |= {"inputs": all_files(inputs), "outputs": all_files(outputs), "files": [inputs, outputs]}
    job |= {"lineage": "", "log": "job.log", "threads": 1}
    before = [each for file in job["inputs"] for each in all_due(builder, file)]
    return list({each["outputs"][0]: each for each in (*before, job)}.values())


def state_of(**settings):
    planned = all_due(Builder(**settings))
    return Status(Lookahead(planned, Path("scratch"))).of(planned[-1])


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset()


def test_a_run_in_the_store_is_done_and_costs_nothing_though_its_inputs_are_due(project):
    assert state_of() == {"state": "not started"}
    Builder().make(RUN)
    changed = state_of(**FASTER)
    assert changed["state"] == "out of date"
    assert "`training.learning_rate` from 0.003 to 0.5" in changed["reason"]

    Builder(**FASTER).make(RUN)
    assert state_of() == {"state": "done", "in_place": False}
    trainings = estimate(
        load_config({}), [job | {"due": job["rule"] == "train"} for job in all_due(Builder(**FASTER))], 2
    )
    assert (trainings["jobs"], trainings["from_store"], trainings["disk_bytes"]) == (2, 2, 0)

    write_dataset(findings=["a mass."] * 12)
    assert state_of()["state"] == "out of date"


def test_a_new_setting_is_a_change_only_when_it_is_not_at_its_default():
    before, now = {"training": {"epochs": 1}}, {"training": {"epochs": 2, "new": 3, "set": 4}}
    found = list(changed_settings(before, now, ["training.epochs", "training.new"]))
    assert found == ["`training.epochs` from 1 to 2", "`training.set` from null to 4"]


def test_an_unfinished_run_is_running_interrupted_or_failed(project):
    code = all_due(Builder())[-1]["spec"]["code"]
    (entry := Entry.at("train", "key", code)).note_use(Path(RUN), "")
    Submission().save(Path(RUN))
    handler = logging.FileHandler("job.log")
    logging.getLogger().addHandler(handler)
    try:
        with entry.lock(), Meter(total=10) as meter:
            meter.facts["step"] = 3
            meter.update(5)
            meter.refresh()
            running = state_of()
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()
    assert (running["state"], running["step"], running["share"]) == ("running", 3, 0.5)
    assert running["seconds_left"] > 0
    assert progress_of("job.log") == {}
    assert state_of()["state"] == "interrupted"
    Path("job.log").write_text("12:00 INFO Step 1\n12:01 ERROR The loss became nan.\n")
    assert state_of() == {"state": "failed", "reason": "The loss became nan.", "log": "job.log"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 ERROR The job failed.\nTraceback (most recent call last):\n  File x\nKeyError: 'id'\n", "KeyError: 'id'"),
        ("1 ERROR An earlier attempt's.\n2 INFO Step 4\n", None),
        ("", None),
    ],
)
def test_the_cause_of_a_failure_is_read_from_the_log(tmp_path, text, cause):
    (tmp_path / "log").write_text(text)
    assert failure_in(tmp_path / "log") == cause


def test_the_screen_gets_a_tables_measured_figures_and_its_notes():
    markdown = "# T\n\nSeeds: 1\n\n## Measured\n\n| a |\n\n## Published\n\n| b |\n\n- Demo data.\n"
    assert table_lines(markdown) == ["T", "Seeds: 1", "| a |", "- Demo data."]


@pytest.mark.parametrize(("cores", "cards", "span"), [(1, 0, 70), (2, 0, 35), (8, 0, 30), (8, 1, 60)])
def test_jobs_share_the_cores_and_cards_but_wait_for_their_inputs(cores, cards, span):
    def job(name, script, *inputs):
        return {
            "outputs": [name],
            "inputs": inputs,
            "threads": 1,
            "spec": {"script": script, "loads": [], "values": {}},
        }

    planned = [job("a", "prepare"), *(job(name, "train", "a") for name in "bcd")]
    assert _span(load_config({}), planned, {"a": 10, "b": 20, "c": 20, "d": 20}, cores, cards) == span


def test_a_users_module_loads_in_the_folder_of_an_estimates_trial(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    (project / "estimated_module.py").write_text("size = 3")
    monkeypatch.syspath_prepend(project)
    monkeypatch.chdir(project)
    monkeypatch.chdir(mirror(tmp_path / "scratch"))
    assert registry.load("estimated_module:size") == 3


def test_the_need_of_disk_follows_the_datasets_size(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_mimic_cxr(tmp_path / "data/mimic_cxr", studies=20)
    config = load_config({"dataset": "mimic_cxr", "data_dir": "data"})
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e9))
    assert checks._disk(config) is None
    monkeypatch.setattr(checks, "_image_count", lambda config: 377_110)
    assert "may need 124.9 GB" in checks._disk(config)


@pytest.mark.workflow
def test_a_new_project_is_estimated_without_a_result_being_written(tmp_path, monkeypatch):
    Project.create(tmp_path, datasets={"demo": {"studies": 12}})
    monkeypatch.chdir(tmp_path)
    planned = survey([f"{WORK}/runs/nic/seed0/predictions.parquet"], [])
    training = next(job for job in planned if job["rule"] == "train")
    training["spec"]["values"]["training"]["epochs"] = 1_000_000  # of which it must not run more than one
    found = estimate(load_config({}), planned, 1)
    assert (found["jobs"], found["from_store"]) == (len(planned), 0)
    assert found["rules"]["train"]["processor_seconds"] > 100 * found["rules"]["generate"]["processor_seconds"]
    assert found["disk_bytes"] > 12 * 20_000  # the pixels alone
    assert not list(Path("results").glob("demo/**/*.parquet"))
