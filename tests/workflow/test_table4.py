"""Table 4 on a generated MIMIC-CXR folder, built once: what it holds, and what reruns after each kind of change."""

import os
import re
import shutil
import time

import polars as pl
import pytest

from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum.pacing import competence
from cxr_curriculum.curriculum.pools import pool_size
from cxr_curriculum.installation import PROJECT
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.tables import table_rows
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.storage import read_json, read_table
from tests.workflow.projects import TABLE4, Project

pytestmark = pytest.mark.workflow
WORK = "results/mimic_cxr/demo"
DEFAULT = load_config({})
EXPERIMENTS = {row.setting: experiments_of(DEFAULT)[row.system] for row in table_rows(DEFAULT, "table4", "demo")}
ROWS = {experiment.name: row for row, experiment in EXPERIMENTS.items()}
FIGURE = "results/figures/difficulty_correlation.png"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a project's folder")
    project = Project.create(folder, dataset="mimic_cxr", data_dir="data", datasets={"mimic_cxr": {"shards": 2}})
    write_mimic_cxr(folder / "data" / "mimic_cxr", studies=70)
    project.output = project.run(TABLE4, FIGURE)
    return project


@pytest.fixture
def project(built, tmp_path):
    return built.copy(tmp_path)


def run_file(project, row, name):
    return project.folder / WORK / "runs" / EXPERIMENTS[row].name / "seed0" / name


def test_the_table_has_the_papers_rows_and_says_how_it_was_made(built):
    table = pl.read_csv(built.folder / TABLE4)
    assert table["setting"].to_list() == ["baseline", *"abcdefghij"]
    assert table["route"].to_list()[-4:] == ["dynamic", "fuse", "random", "sequential"]
    tested = len(read_table(built.folder / WORK / "examples/cmcl/test.parquet"))
    assert table.select("dataset", "preset", "protocol", "n").unique().rows() == [
        ("mimic_cxr", "demo", "r2gen", tested)
    ]
    assert table["bleu1"].min() > 0
    assert "Dataset: mimic_cxr. Preset: demo." in built.output
    assert built.output.index("Java was not found") < built.output.index("Table 4")
    assert len(built.output.splitlines()) < 95 and " from the store." in built.output


def test_every_row_gets_the_same_steps_and_validation_points(built):
    points = {tuple(read_table(run_file(built, row, "curves.parquet"))["step"]) for row in EXPERIMENTS}
    assert len(points) == 1


@pytest.mark.parametrize("row", "abcdefghij")
def test_every_logged_batch_lies_within_its_competence_pool(built, row):
    curricula = built.folder / WORK / "curricula"
    ids = read_table(built.folder / WORK / "examples/cmcl/train.parquet")["id"]
    index = read_table(curricula / EXPERIMENTS[row].name / "seed0.parquet")
    duration = read_json(curricula / "cnn_hlstm/seed0.duration.json")["steps"]
    trace = read_table(run_file(built, row, "trace.parquet"))
    for (name,), steps in trace.group_by("curriculum"):
        easiest_first = index.filter(curriculum=name).sort("score", "rank")["id"]
        for clock, rows in enumerate(steps["rows"]):
            assert set(ids.gather(rows)) <= set(easiest_first[: pool_size(competence(clock, duration), len(ids), 4)])


@pytest.mark.parametrize("row", "efg")
def test_the_dynamic_route_always_took_the_highest_perplexity(built, row):
    examples = len(read_table(built.folder / WORK / "examples/cmcl/train.parquet"))
    for step in read_table(run_file(built, row, "trace.parquet")).iter_rows(named=True):
        perplexities = {name: step[f"perplexity_{name}"] or 0 for name in EXPERIMENTS[row].curriculum.scores}
        assert perplexities[step["curriculum"]] == max(perplexities.values())
        assert perplexities[step["curriculum"]] or step["pool"] == examples


def touch_everything(project):
    # In reverse order of age, so that every input is newer than what was made from it.
    files = sorted((path for path in project.folder.rglob("*") if path.is_file()), key=os.path.getmtime, reverse=True)
    start = time.time() - 1
    for number, path in enumerate(files):
        os.utime(path, (start + number / len(files),) * 2)


def test_nothing_reruns_after_a_move_or_a_change_of_times_comments_hardware_or_another_models_code(project):
    project.edit("src/cxr_curriculum/training/loop.py", '"""The one training loop', '# A remark.\n"""The only loop')
    project.edit("workflow/rules/train.smk", "rule train:", "# A remark.\nrule train:")
    project.edit("src/cxr_curriculum/methods/lstm/flat.py", "conditioned=False", "False")
    project.configure(checkpoint_seconds=5, cmcl={"training": {"micro_batch_size": 2}, "search": {"batch_size": 3}})
    touch_everything(project)
    assert project.planned(TABLE4, FIGURE) == []


def editing(file, old, new):
    return lambda project: project.edit(f"src/cxr_curriculum/{file}", old, new)


def setting(**settings):
    return lambda project: project.configure(**settings)


ALL_ROWS = list(EXPERIMENTS)
CHANGES = {
    # what is done: (how, the rows that train, their seed, other rules that must run)
    "beam search": (setting(cmcl={"search": {"beam_size": 3}}), "", "0", ["generate"]),
    "d3's words": (
        setting(cmcl={"difficulty": {"normal_words": ["no", "unremarkable"]}}),
        "cfghij",
        "0",
        ["score_difficulty"],
    ),
    "d4 as a sum": (setting(cmcl={"difficulty": {"d4": "sum"}}), "dghij", "0", ["score_difficulty"]),
    "fusing raw scores": (setting(cmcl={"fuse": "raw"}), "h", "0", ["order_examples"]),
    "a new seed": (setting(seeds=[0, 1]), ALL_ROWS, "1", ["score_difficulty", "score"]),
    "a plot": (
        editing("reporting/figures/canvas.py", "\n\n\ndef ", "\nEDITED = True\n\n\ndef "),
        "",
        "0",
        ["draw_correlation"],
    ),
    "a metric": (
        editing("evaluation/overlap/rouge.py", "\n\n\ndef ", "\nEDITED = True\n\n\ndef "),
        "",
        "0",
        ["score"],
    ),
    "the choice of precision": (editing("runtime/devices.py", "torch.bfloat16", "torch.float16"), ALL_ROWS, "0", []),
    "a module that the model imports": (editing("methods/search.py", "== 1:", "<= 1:"), ALL_ROWS, "0", []),
}


@pytest.mark.parametrize("change", CHANGES)
def test_only_what_changed_reruns(project, change):
    apply, rows, seed, others = CHANGES[change]
    apply(project)
    jobs = project.planned(TABLE4, FIGURE)
    trainings = sorted((ROWS[job["system"]], job["seed"]) for rule, job in jobs if rule == "train")
    assert trainings == sorted((row, seed) for row in rows)
    rules = {rule for rule, _ in jobs}
    assert rules >= set(others)
    assert "decode_images" not in rules and ("embed_images" in rules) == (change == "the choice of precision")


def test_going_to_another_preset_and_back_trains_nothing_again(project):
    project.run("results/mimic_cxr/cpu/runs/cnn_hlstm/seed0/weights.safetensors", "--config", "preset=cpu")
    assert "publish_table" in {rule for rule, _ in project.planned(TABLE4, "--config", "preset=cpu")}
    assert project.planned(TABLE4) == []


def test_a_training_killed_with_sigkill_resumes_to_the_same_weights(built, project):
    row = "g"
    weights = run_file(project, row, "weights.safetensors")
    target = str(weights.relative_to(project.folder))
    shutil.rmtree(weights.parent)
    shutil.rmtree(project.folder / "results/.store/entries/train")
    project.configure(checkpoint_seconds=0)
    project.kill_at("results/.store/entries/train/*/unfinished/trace-8.parquet", target)
    assert not weights.exists()

    project.run(target, "--nolock")
    assert "Resuming" in (project.folder / WORK / f"logs/train/{EXPERIMENTS[row].name}/seed0.log").read_text()
    assert weights.read_bytes() == run_file(built, row, "weights.safetensors").read_bytes()
    for table in ("trace.parquet", "curves.parquet"):
        assert read_table(run_file(project, row, table)).equals(read_table(run_file(built, row, table)))


def test_beyond_adds_its_rows_and_retrains_none_of_table4s(project):
    trained = project.trained("results/tables/beyond.csv", "results/figures/label_mix.png")
    table = pl.read_csv(project.folder / "results/tables/beyond.csv")
    assert table.group_by("protocol", maintain_order=True).len().rows() == [("r2gen", 9), ("gitcxr", 6)]
    assert table.filter(setting="best")["bleu1"].item() > 0
    assert len(trained) == 11 and not any(run.partition("/")[0] in ROWS for run in trained)

    work = project.folder / WORK
    orders = {name: read_table(work / f"curricula/{name}/seed0.parquet") for name in ("cnn_hlstm-d0", "git-mv-c-cmcl")}
    ids = read_table(work / "examples/cmcl/train.parquet")["id"].to_list()
    assert orders["cnn_hlstm-d0"]["id"].to_list() != ids and sorted(orders["cnn_hlstm-d0"]["id"]) == sorted(ids)
    assert orders["git-mv-c-cmcl"]["curriculum"].unique().sort().to_list() == ["d1", "d2", "d3", "d4"]
    first = read_table(work / "runs/git-mv-c-cmcl/seed0/trace.parquet").row(0, named=True)
    drawn = read_table(work / "examples/git-mv/train.parquet")["id"].gather(first["rows"])
    assert set(drawn) == set(orders["git-mv-c-cmcl"].filter(curriculum=first["curriculum"])["id"].head(len(drawn)))
    assert "perplexity_d5" in read_table(work / "runs/cnn_hlstm-d1-d2-d3-d4-d5-dynamic/seed0/trace.parquet").columns
    by_length = read_table(work / "runs/cnn_hlstm-cl/seed0/trace.parquet")["rows"].explode()
    assert by_length.to_list() == read_table(work / "curricula/cnn_hlstm-cl/seed0.parquet")["row"].to_list()

    project.configure(best={"styles": 3})
    jobs = project.planned("results/tables/beyond.csv")
    assert [job["system"] for rule, job in jobs if rule == "train"] == ["best"]
    assert {job["file"].partition("/seed")[0] for rule, job in jobs if rule == "prepare"} == {"best/styles"}


def test_the_examples_of_extending_md_run(project, monkeypatch):
    project.follow((PROJECT / "docs" / "extending.md").read_text())
    train, test = (read_table(project.folder / WORK / f"examples/cmcl/{split}.parquet") for split in ("train", "test"))
    train.select("id", score=-pl.int_range(pl.len())).write_csv(project.folder / "my_scores.csv")
    test.select("id", prediction="reference").write_csv(project.folder / "r2gen_predictions.csv")

    own_model = f"{WORK}/runs/my_gru/seed0/predictions.parquet"
    export, paced = f"{WORK}/exports/choose_5/seed0", f"{WORK}/runs/slow_start/seed0/trace.parquet"
    project.run(TABLE4, own_model, paced, "results/tables/choosing.csv", f"{export}/export.json")
    table = pl.read_csv(project.folder / TABLE4)
    assert table["setting"].to_list()[11:] == ["from_file", "length", "outside-r2gen"]
    assert table["bleu4"][-1] == pytest.approx(1)
    order = read_table(project.folder / WORK / "curricula/cnn_hlstm-from_file/seed0.parquet")
    assert order["id"].equals(train["id"].reverse())
    assert read_table(project.folder / own_model)["prediction"].str.len_chars().min() > 0

    assert read_table(project.folder / paced)["competence"][0] == 0.01

    choosing = pl.read_csv(project.folder / "results/tables/choosing.csv")
    assert (
        choosing["setting"].to_list() == ["cnn_hlstm", "choose_5", "choose_5.shuffled"] and choosing["bleu1"].min() > 0
    )
    assert choosing["bleu4_diff"][1] == pytest.approx(choosing["bleu4"][1] - choosing["bleu4"][0], abs=2e-6)
    monkeypatch.syspath_prepend(project.folder)
    image = read_table(project.folder / "results/mimic_cxr/images.parquet")["path"][test["images"][0][0]]
    written = ReportWriter(project.folder / export).write(project.folder / "data/mimic_cxr" / image)
    assert written == read_table(project.folder / WORK / "runs/choose_5/seed0/predictions.parquet")["prediction"][0]

    project.edit("my_scores.py", "len(", "-len(")
    assert [job["system"] for rule, job in project.planned(TABLE4) if rule == "train"] == ["cnn_hlstm-length"]


def test_the_tutorial(project):
    page = (PROJECT / "docs" / "tutorial.md").read_text()
    assert len(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1].splitlines()) <= 25 and page.count("def ") == 1
    project.follow(page)
    trained = project.trained("results/tables/rarity.tex")
    assert len(trained) == 6 * 2 + 1  # and NIC without a curriculum, for its T
    assert len(list(project.folder.glob(f"{WORK}/runs/*-pacing_*/seed0/predictions.parquet"))) == 0
    table = pl.read_csv(project.folder / "results/tables/rarity.csv")
    assert table["baseline"].to_list() == [None, *["any_order"] * 3, *["nic_any_order"] * 2, "any_order"]
    assert table["picked"].head(6).str.starts_with("curriculum.pacing = ").all()
    assert table["rouge_l_diff"].null_count() == 1 and "meteor" not in table.columns
    assert "NIC hard" in (project.folder / "results/tables/rarity.tex").read_text()


def test_the_second_tutorial(project):
    page = (PROJECT / "docs" / "tutorial-loss.md").read_text()
    assert [len(block.splitlines()) <= 15 for block in re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)] == [True] * 2
    project.follow(page)
    trained = project.trained("results/tables/losses.tex")
    assert trained == ["boosted/seed0", "boosted/seed1", "boosted/seed2", "cnn_hlstm/seed1", "cnn_hlstm/seed2"]
    table = pl.read_csv(project.folder / "results/tables/losses.csv")
    assert table["seeds"].to_list() == [3, 3] and "objective" in table["differs_in"][1]
    plain, boosted = (
        read_table(project.folder / WORK / f"runs/{name}/seed0/trace.parquet") for name in table["system"]
    )
    assert boosted["loss"][0] > plain["loss"][0]
    assert "count three times" in (project.folder / "results/tables/losses.tex").read_text()
