"""Failures, edits and the store's commands, under Snakemake, on a small export."""

import random
import shutil

import polars as pl
import pytest
import yaml

from benchmarks.fake_datasets import hospital
from cxr_curriculum.storage import read_table
from tests.workflow.projects import Project

pytestmark = pytest.mark.workflow
WORK = "results/ours/demo"
TABLE, LABELS = "results/tables/mine.csv", f"{WORK}/labels/studies.parquet"
WEIGHTS = f"{WORK}/runs/nic/seed0/weights.safetensors"
ORDERED = {"model": "nic", "curriculum": {"scores": ["d3"], "duration": 3}}
# Put into the project's copy of jobs.py, which no digest covers.
FILLS_THE_DISK = """
def run_task(main, task):
    if Path("fail").exists() and Path("fail").read_text() == task.job.spec["script"]:
        raise OSError(errno.ENOSPC, "No space left on device")
    _run_task(main, task)


def _run_task("""


def small_project(folder):
    dataset = hospital.SETTINGS | {"root": "export", "shards": 1, "val_share": 0.2}
    project = Project.create(folder, dataset="ours", datasets={"ours": dataset}, encoder={"weights": "{run1}<b>"})
    project.configure(experiments={"ordered": ORDERED}, tables={"mine": {"rows": ["ordered"]}})
    (folder / "resnet").rename(folder / "{run1}<b>")
    project.edit("src/cxr_curriculum/runtime/jobs.py", "\ndef run_task(", FILLS_THE_DISK)
    hospital.write_hospital(folder / "export", 12)
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = small_project(tmp_path_factory.mktemp("store"))
    project.run(TABLE, LABELS, WEIGHTS)
    return project


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path)


def test_a_folder_of_weights_may_have_any_name(built):
    assert pl.read_csv(built.folder / TABLE)["encoder"].item() == "{run1}<b>, frozen"
    assert "<b>" not in (built.folder / TABLE).with_suffix(".md").read_text().replace(r"\<b\>", "")


def test_a_failure_is_a_failure_again_until_its_cause_is_gone(project):
    sheet = project.folder / "export/reports.csv"
    whole = sheet.read_bytes()
    sheet.write_bytes(whole + b"broken,row\n")
    for _ in range(2):
        assert "reports.csv" in project.run(LABELS, fails=True)
    sheet.write_bytes(whole)
    assert project.trained(LABELS, TABLE) == []


def test_after_a_failure_at_any_stage_the_next_run_takes_up_that_stage(project):
    """Each run has to get through the stage that failed before, to fail at the next."""
    before = (project.folder / TABLE).read_bytes()
    project.configure(datasets={"ours": {"split_seed": 1}})
    stages = "catalogue_dataset decode_images assemble_dataset prepare_examples order_examples train generate score"
    for stage in [*stages.split(), "tabulate_scores", "publish"]:
        (project.folder / "fail").write_text(stage)
        assert "The disk is full" in project.run(TABLE, fails=True), stage
        assert not list(project.folder.glob("results/tables/mine.*")), "a copy of the earlier table is left"
    (project.folder / "fail").unlink()
    project.run(TABLE)
    assert (project.folder / TABLE).read_bytes() != before


def test_any_sequence_of_edits_and_failures_ends_as_a_clean_build_does(project, tmp_path):
    targets = [LABELS, f"{WORK}/curricula/ordered/seed0.parquet", "results/ours/images.parquet"]
    scripts = ["catalogue_dataset", "extract_sections", "assemble_dataset", "label_studies", "score_difficulty", "none"]
    sheet, rng = project.folder / "export/reports.csv", random.Random(0)
    edits = [
        lambda: sheet.write_bytes(
            sheet.read_bytes().replace(b"Befund: ", b"Befund: Small effusion. ", rng.randint(1, 9))
        ),
        lambda: project.configure(datasets={"ours": {"split_seed": rng.randrange(3)}}),
        lambda: project.configure(cmcl={"difficulty": {"normal_words": [rng.choice(["no", "small", "the"])]}}),
        lambda: shutil.rmtree(project.folder / ".snakemake"),
        lambda: (project.folder / rng.choice(targets)).unlink(missing_ok=True),
    ]
    for _ in range(6):
        for edit in rng.sample(edits, 2):
            edit()
        (project.folder / "fail").write_text(rng.choice(scripts))
        project.start(rng.choice(targets)).communicate()
    (project.folder / "fail").unlink()
    project.run(*targets)

    clean = project.copy(tmp_path / "clean")
    for made in ("results", ".snakemake"):
        shutil.rmtree(clean.folder / made)
    clean.run(*targets)
    for target in targets:
        assert read_table(project.folder / target).equals(read_table(clean.folder / target))


def test_results_stay_until_they_are_cleaned_and_forcing_really_trains(project):
    wide, first = "cmcl={model: {width: 20}}", (project.folder / WEIGHTS).read_bytes()
    assert project.trained(WEIGHTS, "--config", wide) == ["nic/seed0"]
    assert [each["made_for"] for each in project.cxr("clean")["unused"]] == [WEIGHTS]  # before going back, too
    assert project.trained(WEIGHTS) == [] and (project.folder / WEIGHTS).read_bytes() == first
    assert project.trained(WEIGHTS, "--forcerun", "train") == ["nic/seed0"]

    cleaned = project.cxr("clean", "--yes")
    assert len(cleaned["unused"]) == 2 and cleaned["bytes"] > 2 * len(first)
    assert project.trained(TABLE, WEIGHTS, "--forcerun", "catalogue_dataset") == []
    assert project.trained(WEIGHTS, "--config", wide) == ["nic/seed0"]


def test_replacing_a_test_image_and_editing_a_test_report_train_nothing(project):
    study = read_table(project.folder / WORK / "examples/cmcl/test.parquet").row(0, named=True)
    paths = read_table(project.folder / "results/ours/images.parquet")["path"]
    other = hospital.dicom(1, AccessionNumber=study["study_id"], ViewPosition="PA")
    (project.folder / "export" / paths[study["images"][0]]).write_bytes(other)
    sheet = pl.read_csv(project.folder / "export/reports.csv", infer_schema=False)
    edited = pl.when(pl.col("Accession No") == study["study_id"]).then(pl.lit("Befund: A large mass."))
    sheet.with_columns(edited.otherwise("Report Text").alias("Report Text")).write_csv(
        project.folder / "export/reports.csv"
    )
    features = (project.folder / WORK / "encoder/embeddings.npy").read_bytes()

    assert project.trained(TABLE) == []
    assert (project.folder / WORK / "encoder/embeddings.npy").read_bytes() != features
    assert (
        read_table(project.folder / WORK / "runs/ordered/seed0/predictions.parquet")["reference"][0] == "A large mass."
    )


def test_a_damaged_result_is_restored_with_a_line_that_says_so(project):
    weights = f"{WORK}/runs/ordered/seed0/weights.safetensors"
    damaged = [weights, f"{WORK}/encoder/embeddings.npy", f"{WORK}/examples/cmcl/val.parquet", TABLE]
    whole = {file: (project.folder / file).read_bytes() for file in damaged}
    for file, content in whole.items():
        half = content[: len(content) // 2]
        (project.folder / file).write_bytes(half if file.endswith(".parquet") else half.ljust(len(content), b"\0"))
    output = project.run(TABLE)
    assert all(f"{file} is not what its job wrote" in output for file in damaged) and "Runs: 0 trained" in output
    assert {file: (project.folder / file).read_bytes() for file in damaged} == whole
    assert "Nothing to be done" in project.run(TABLE)


def test_a_score_follows_whatever_it_reads_and_is_otherwise_left_alone(project):
    (project.folder / "own_score.py").write_text(
        "import subprocess, numpy as np\n"
        "def signed(examples):\n"
        "    return np.random.rand(len(examples)) * int(subprocess.getoutput('cat sign*'))\n"
    )
    project.configure(extensions={"difficulties": {"signed": "own_score:signed"}})
    scores = f"{WORK}/difficulty/signed.parquet"
    (project.folder / "sign.txt").write_text("1")
    project.run(scores)
    first = read_table(project.folder / scores)["score"]
    assert "Nothing to be done" in project.run(scores)
    (project.folder / "sign.txt").write_text("-1")
    assert "your function gives other numbers" in project.run(scores)
    assert read_table(project.folder / scores)["score"].equals(-first)


def test_a_value_means_the_same_in_the_file_and_on_every_command_line(project):
    grid = "{like: nic, grid: {training.learning_rate: [1.0e-4], training.patience: [null, 3]}}"
    typed = project.cxr("status", f"experiments={{rates: {grid}}}")
    project.configure(experiments={"rates": yaml.safe_load(grid)})
    assert typed == project.cxr("status") and len([run for run in typed["runs"] if "rates" in run["experiment"]]) == 2


def test_a_key_given_twice_is_refused_with_its_line(project):
    (project.folder / "config.yaml").write_text("seeds: [0]\npreset: demo\nseeds: [1]\n")
    assert "config.yaml, line 3: `seeds` is given twice" in project.run(TABLE, fails=True)


def test_the_same_runs_are_scored_on_another_dataset(project):
    """That dataset holds the very same studies, all as test studies."""
    other = hospital.SETTINGS | {"root": "export", "shards": 1, "test_only": True}
    table = {"rows": ["nic", "nic.shuffled", "constant", "nearest"], "against": "nic", "test_on": ["other"]}
    project.configure(datasets={"other": other}, tables={"both": table})
    assert project.trained("results/tables/both.csv") == []
    both = pl.read_csv(project.folder / "results/tables/both.csv")
    assert both["dataset"].to_list() == ["ours"] * 4 + ["other"] * 4 and set(both["trained_on"]) == {"ours"}
    assert both["n"][-1] == 12 and both["bleu4_diff"].null_count() == 2
    home, away = (
        read_table(project.folder / f"results/{run}/seed0/predictions.parquet", ["id", "prediction"])
        for run in ("ours/demo/runs/nic", "other/demo/runs/nic.from-ours")
    )
    assert away.join(home, "id", "semi").equals(home)


def test_a_tuned_encoder_becomes_the_backbone(project):
    project.configure(encoder={"depth": "last_stage", "tuning": {"epochs": 1}})
    backbone = project.folder / WORK / "encoder/backbone.safetensors"
    frozen = backbone.read_bytes()
    project.run(f"{WORK}/encoder/backbone.safetensors")
    assert frozen != backbone.read_bytes() == (backbone.parent / "tuned/backbone.safetensors").read_bytes()
