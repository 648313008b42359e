"""The two promises, on what the last release's own code makes: a project, its results and exports, and its docs."""

import importlib
import io
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import time

import polars as pl
import pytest
import yaml

from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.installation import PROJECT
from cxr_curriculum.methods.findings.head import stated_findings
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.storage import read_json, read_table
from tests.workflow.projects import Project

pytestmark = pytest.mark.workflow
RELEASE = "2406915"
WORK = "results/mimic_cxr/demo"
EXPORTED = {"my_gru": "cmcl", "cnn_hlstm": "cmcl", "git-sv-c-cl-cls": "git-sv", "best": "cmcl"}
RUNS = [*EXPORTED, "cnn_hlstm-d1-d2-d3-d4-dynamic"]
PREDICTIONS = [f"{WORK}/runs/{system}/seed0/predictions.parquet" for system in RUNS]
UNFINISHED = f"{WORK}/runs/nic/seed0/weights.safetensors"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=PROJECT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE} in the git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder := tmp_path_factory.mktemp("release"), filter="data")
    return folder


@pytest.fixture(scope="module")
def left(release, tmp_path_factory):
    """As that release leaves a project, with one training killed half-way."""
    folder = tmp_path_factory.mktemp("left")
    project = Project.create(
        folder, release, dataset="mimic_cxr", data_dir="data", datasets={"mimic_cxr": {"shards": 1}}
    )
    page = (release / "docs/extending.md").read_text()
    project.follow(page[page.index("## A model") : page.index("## Someone else's")])
    write_mimic_cxr(folder / "data/mimic_cxr", studies=70)
    project.run(*PREDICTIONS, *(f"{WORK}/exports/{system}/seed0/export.json" for system in EXPORTED))
    running = project.start(UNFINISHED, "--config", "checkpoint_seconds=0")
    while not list(folder.glob(f"{WORK}/runs/nic/seed0/.cache/*/*.unfinished/trace-3.parquet")):
        assert running.poll() is None, running.stdout.read()
        time.sleep(0.002)
    os.killpg(running.pid, signal.SIGKILL)
    running.communicate()
    shutil.rmtree(folder / ".snakemake")
    return project


def assert_same_reports(system, written, file):
    expected = read_table(file)["prediction"]
    if system == "best":  # it vets its sentences with today's rule labeller, which may change a wording
        assert (stated_findings(written) == stated_findings(expected)).all()
    else:
        assert written.to_list() == expected.to_list()


def test_every_import_in_its_docs_works(release):
    pages = "".join(page.read_text() for page in (release / "docs").glob("*.md"))
    imports = re.findall(r"^from (cxr_curriculum\S*) import (.+)", pages + (release / "Snakefile").read_text(), re.M)
    imports += [
        ("cxr_curriculum.labelling.labeller", "label_texts, LabellerSettings"),
        ("cxr_curriculum.errors", "UserError"),
    ]
    assert len(imports) > 12
    for module, names in imports:
        for name in names.split(", "):
            getattr(importlib.import_module(module), name)


def test_every_key_of_its_config_yaml_is_accepted_and_its_defaults_stand(release):
    text = (release / "config.yaml").read_text()
    shown = yaml.safe_load(re.sub(r"^# ?", "", text[text.index("# seeds:") :], flags=re.M))
    given = yaml.safe_load(text) | {"preset": "paper"}
    assert len(shown) > 9 and load_config(merged(given, shown)) == load_config(given)


def test_the_documented_settings_give_its_git_at_cpu(release):
    preset = yaml.safe_load((release / "presets/cpu.yaml").read_text())
    shown = re.search(r"`(git: \{small.*)`", (PROJECT / "docs/git-cxr.md").read_text())[1]
    then, now = load_config({"preset": "paper", "git": preset["git"]}), load_config({"preset": "cpu"})
    assert load_config({"preset": "cpu"} | yaml.safe_load(shown)).git == then.git != now.git


def test_every_experiment_that_it_could_train_still_has_its_name(release):
    code = "from cxr_curriculum import config, experiments as e; print(*e.all_experiments(config.load_config({})))"
    environment = os.environ | {"PYTHONPATH": str(release / "src")}
    names = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stdout.split()
    assert len(names) > 30 and set(names) <= set(plan_of(load_config({}), "demo").systems)


@pytest.mark.parametrize("system", EXPORTED)
def test_its_exports_write_what_it_wrote(left, system, monkeypatch):
    monkeypatch.syspath_prepend(left.folder)
    work = left.folder / WORK
    writer, test = (
        ReportWriter(work / f"exports/{system}/seed0"),
        read_table(work / f"examples/{EXPORTED[system]}/test.parquet"),
    )
    paths = read_table(work.parent / "images.parquet")["path"]
    contexts = test["context"] if "context" in test else [""] * len(test)
    written = [
        writer.write(left.folder / "data/mimic_cxr" / paths[rows[0]], context)
        for rows, context in zip(test["images"], contexts, strict=True)
    ]
    assert_same_reports(system, pl.Series(written), work / f"runs/{system}/seed0/predictions.parquet")


def test_its_results_are_taken_over_whole_and_after_keep_train_nothing(left, tmp_path):
    project = left.copy(tmp_path)  # with that release's Snakefile, profiles and config.yaml
    project.take_code(PROJECT)
    made = {
        file.relative_to(left.folder / "results"): file.read_bytes()
        for file in left.folder.glob(f"{WORK}/runs/**/*.*")
        if file.is_file()
    }

    assert sorted(project.cxr("keep")["kept"]) == sorted(f"{WORK}/runs/{system}/seed0" for system in RUNS)
    assert project.trained(*PREDICTIONS, UNFINISHED) == ["nic/seed0"]
    assert "Resuming" in (project.folder / WORK / "logs/train/nic/seed0.log").read_text()
    for system, file in zip(RUNS, PREDICTIONS, strict=True):
        assert_same_reports(system, read_table(project.folder / file)["prediction"], left.folder / file)
        provenance = read_json((project.folder / file).with_name("provenance.json"))
        assert provenance.pop("kept") and provenance == read_json((left.folder / file).with_name("provenance.json"))
    assert {file: (project.folder / "results/.store/release-0.1" / file).read_bytes() for file in made} == made

    resumed = (project.folder / UNFINISHED).read_bytes()
    assert project.trained(UNFINISHED, "--forcerun", "train") == ["nic/seed0"]
    assert (project.folder / UNFINISHED).read_bytes() == resumed
    assert project.trained(PREDICTIONS[1], "--config", "cmcl={model: {width: 20}}") == ["cnn_hlstm/seed0"]
