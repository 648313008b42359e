"""What two releases' own code stored still opens, and what the last one documented still runs."""

import importlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import polars as pl
import pytest
import yaml

from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PROJECT
from cxr_curriculum.methods.findings.head import stated_findings
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.storage import read_json, read_table
from tests.workflow.projects import Project
from tests.workflow.warm_python import warm_python

pytestmark = pytest.mark.workflow
FIRST, LAST = "2406915", "a31728e"
WORK = "results/mimic_cxr/demo"
EXPORTED = {"my_gru": "cmcl", "cnn_hlstm": "cmcl", "git-sv-c-cl-cls": "git-sv", "best": "cmcl"}  # and their examples
RUNS = [*EXPORTED, "cnn_hlstm-d1-d2-d3-d4-dynamic"]
RUN_FILES = (
    "weights.safetensors",
    "model.json",
    "provenance.json",
    "curves.parquet",
    "trace.parquet",
    "predictions.parquet",
)
AS_THEY_DREW = {"replacement": True, "batching": "always"}
INTERRUPTED = f"{WORK}/runs/nic/seed0/weights.safetensors"
FOURTH_STEP = {
    FIRST: f"{WORK}/runs/nic/seed0/.cache/*/*.unfinished/trace-3.parquet",
    LAST: "results/.store/entries/train/*/unfinished/trace-3.parquet",
}
NEW_IMPORTS = {
    "models.lstm": "methods.lstm",
    "models.protocol": "training.protocol",
    "models.search": "methods.search",
    "text.vocabulary": "methods.lstm.vocabulary",
}


def predictions(system):
    return f"{WORK}/runs/{system}/seed0/predictions.parquet"


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    """Each release's files, by its commit."""
    folders = {commit: tmp_path_factory.mktemp(commit) for commit in (FIRST, LAST)}
    for commit, folder in folders.items():
        archive = subprocess.run(
            ["git", "archive", commit, ".", ":!tests", ":!benchmarks"], cwd=PROJECT, capture_output=True
        )
        if archive.returncode:
            pytest.skip(f"needs commit {commit} in the git history")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(folder, filter="data")
    return folders


@pytest.fixture(scope="module", params=[FIRST, LAST])
def commit(request):
    return request.param


@pytest.fixture(scope="module")
def left(code, commit, tmp_path_factory):
    """A project as that release leaves it: runs, exports, a model from its docs, and a training killed half-way."""
    folder = tmp_path_factory.mktemp("left")
    settings = {"dataset": "mimic_cxr", "data_dir": "data", "datasets": {"mimic_cxr": {"shards": 1}}}
    project = Project.create(folder, code[commit], **settings)
    project.follow((code[commit] / "docs/extending.md").read_text().partition("## A model")[2].partition("\n## ")[0])
    write_mimic_cxr(folder / "data/mimic_cxr", studies=70)
    project.run(*map(predictions, RUNS), *(f"{WORK}/exports/{system}/seed0/export.json" for system in EXPORTED))
    project.kill_at(FOURTH_STEP[commit], INTERRUPTED, "--config", "checkpoint_seconds=0")
    shutil.rmtree(folder / ".snakemake")
    return project


def with_new_imports(source):
    for old, new in NEW_IMPORTS.items():
        source = source.replace(f"cxr_curriculum.{old}", f"cxr_curriculum.{new}")
    return source


def run_files(project, folders):
    files = (file for name in RUN_FILES for file in project.glob(f"{folders}/*{name}"))
    return {file.read_bytes() for file in files if file.is_file()}


def assert_same_reports(system, written, file):
    expected = read_table(file)["prediction"]
    if system == "best":  # it vets its sentences with today's rule labeller, which also refuses sides and severities
        assert (stated_findings(written) == stated_findings(expected)).all()
    else:
        assert written.to_list() == expected.to_list()


def test_every_import_in_the_last_releases_docs_and_snakefile_works(code):
    pages = [*code[LAST].glob("docs/**/*.md"), code[LAST] / "README.md", code[LAST] / "Snakefile"]
    imports = re.findall(r"^ *from (cxr_curriculum\S*) import (.+)", "\n".join(map(Path.read_text, pages)), re.M)
    imports += [  # named in its prose
        ("cxr_curriculum.labelling.labeller", "label_texts, LabellerSettings"),
        ("cxr_curriculum.errors", "UserError"),
    ]
    assert len(imports) > 18
    for module, names in imports:
        for name in names.split(", "):
            getattr(importlib.import_module(module), name)


def test_a_project_from_the_last_releases_init_runs_unchanged(code, tmp_path):
    init = [warm_python(), "-c", "from cxr_curriculum.cli import main; main()", "init", tmp_path]
    subprocess.run(init, env=os.environ | {"PYTHONPATH": str(code[LAST] / "src")}, check=True)
    (project := Project(tmp_path)).take_code(PROJECT)
    assert "rule train:" in project.run("results/tables/table4.csv", "--dry-run", "--profile", "profiles/slurm")
    target = "results/demo/demo/runs/control-constant-cmcl/seed0/predictions.parquet"
    project.run(target, "--config", "datasets={demo: {studies: 12}}")
    assert read_table(tmp_path / target)["prediction"].n_unique() == 1


def test_every_key_of_its_config_yaml_is_accepted_and_its_defaults_stand(code, commit):
    text = (code[commit] / "config.yaml").read_text()
    shown = yaml.safe_load(re.sub(r"^# ?", "", text[text.index("# seeds:") :], flags=re.M))
    given = yaml.safe_load(text) | {"preset": "paper"}
    assert len(shown) > 9 and load_config(merged(given, shown)) == load_config(given)


def test_the_settings_in_the_last_releases_docs_give_the_first_releases_git_at_cpu(code):
    preset = yaml.safe_load((code[FIRST] / "presets/cpu.yaml").read_text())
    shown = re.search(r"`(git: \{small.*)`", (code[LAST] / "docs/git-cxr.md").read_text())[1]
    then, now = load_config({"preset": "paper", "git": preset["git"]}), load_config({"preset": "cpu"})
    assert load_config({"preset": "cpu"} | yaml.safe_load(shown)).git == then.git != now.git


def test_every_experiment_that_the_first_release_could_train_still_has_its_name(code):
    program = "from cxr_curriculum import config, experiments as e; print(*e.all_experiments(config.load_config({})))"
    environment = os.environ | {"PYTHONPATH": str(code[FIRST] / "src")}
    names = subprocess.run(
        [warm_python(), "-c", program], env=environment, capture_output=True, text=True
    ).stdout.split()
    assert len(names) > 30 and set(names) <= set(plan_of(load_config({}), "demo").systems)


@pytest.mark.parametrize("system", EXPORTED)
def test_its_exports_write_what_it_wrote(left, commit, system, monkeypatch, tmp_path):
    work, source = left.folder / WORK, (left.folder / "my_model.py").read_text()
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("my_model", None)
    if (commit, system) == (FIRST, "my_gru"):
        (tmp_path / "my_model.py").write_text(source)
        with pytest.raises(UserError, match=r"my_model:Gru: No module named 'cxr_curriculum\.models'"):
            ReportWriter(work / "exports/my_gru/seed0")
    (tmp_path / "my_model.py").write_text(with_new_imports(source))
    importlib.invalidate_caches()
    writer = ReportWriter(work / f"exports/{system}/seed0")
    sys.modules.pop("my_model", None)  # other tests have a module of that name
    test = read_table(work / f"examples/{EXPORTED[system]}/test.parquet")
    paths = read_table(work.parent / "images.parquet")["path"]
    contexts = test["context"] if "context" in test else [""] * len(test)
    written = [
        writer.write(left.folder / "data/mimic_cxr" / paths[rows[0]], context)
        for rows, context in zip(test["images"], contexts, strict=True)
    ]
    assert_same_reports(system, pl.Series(written), left.folder / predictions(system))


def test_its_results_stay_whole_and_after_keep_only_the_interrupted_run_trains(left, commit, tmp_path):
    project, runs = left.copy(tmp_path), list(RUNS)
    project.take_code(PROJECT)
    settings = yaml.safe_load((config := project.folder / "config.yaml").read_text())
    config.write_text(yaml.safe_dump(merged(settings, {"curriculum": {"schedule": AS_THEY_DREW}})))
    if commit == FIRST:
        # Its Snakefile and its model import modules that are gone. An edited model counts as another.
        shutil.copy(PROJECT / "Snakefile", project.folder)
        (project.folder / "my_model.py").write_text(with_new_imports((left.folder / "my_model.py").read_text()))
        runs.remove("my_gru")

    assert sorted(project.cxr("keep")["kept"]) == sorted(f"{WORK}/runs/{system}/seed0" for system in runs)
    assert project.trained(*map(predictions, runs), INTERRUPTED) == ["nic/seed0"]
    assert "Resuming" in (project.folder / WORK / "logs/train/nic/seed0.log").read_text()
    for system in runs:
        now, then = project.folder / predictions(system), left.folder / predictions(system)
        assert_same_reports(system, read_table(now)["prediction"], then)
        provenance = read_json(now.with_name("provenance.json"))
        assert provenance["kept"] and provenance.items() >= read_json(then.with_name("provenance.json")).items()

    made = run_files(left.folder, f"{WORK}/runs/*/seed0")
    stored = run_files(project.folder, "results/.store/**")
    assert len(made) > 4 * len(RUNS) and made <= stored

    resumed = (project.folder / INTERRUPTED).read_bytes()
    assert project.trained(INTERRUPTED, "--forcerun", "train") == ["nic/seed0"]
    assert (project.folder / INTERRUPTED).read_bytes() == resumed
    wider = f"{WORK}/runs/cnn_hlstm/seed0/weights.safetensors", "--config", "cmcl={model: {width: 20}}"
    assert project.trained(*wider) == ["cnn_hlstm/seed0"]
    config.write_text(yaml.safe_dump(settings))  # its curriculum must not pass for one with today's batches
    assert project.trained(f"{WORK}/runs/{RUNS[-1]}/seed0/weights.safetensors") == [f"{RUNS[-1]}/seed0"]
