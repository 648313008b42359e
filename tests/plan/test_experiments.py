import re
from pathlib import Path

import pytest
import yaml

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.curriculum import pacing
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PROJECT
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.tables import check_design, table_rows
from cxr_curriculum.storage import read_json, read_table
from tests.building import WORK, Builder


def designed(text):
    config = load_config(yaml.safe_load(text))
    check_design(config)
    return config


def rows(config, table):
    return [(row.setting, row.system, row.baseline) for row in table_rows(config, table, "demo")]


def test_the_example_of_the_docs():
    config = designed(re.search(r"```yaml\n(.*?)```", (PROJECT / "docs/experiments.md").read_text(), re.S)[1])
    found = experiments_of(config)
    assert (found["anti"].model, found["anti"].curriculum.pacing, found["anti"].curriculum.reverse) == (
        ("co_attention", "linear", True)
    )
    wide = found["wide"].settings
    assert (wide.model.width, wide.model.dropout, wide.training.epochs) == (256, config.cmcl.model.dropout, 3)
    assert (found["short"].settings.context, found["short"].curriculum.bins) == (True, 5)
    assert rows(config, "ablation")[3:] == [
        ("rates-learning_rate_0.0001", "rates-learning_rate_0.0001", "cnn_hlstm"),
        ("rates-learning_rate_0.0003", "rates-learning_rate_0.0003", "cnn_hlstm"),
        ("constant", "control-constant-cmcl", "cnn_hlstm"),
        ("ours.shuffled", "ours.shuffled", "cnn_hlstm"),
    ]


def test_an_heir_can_clear_or_fix_what_it_inherits():
    found = experiments_of(
        designed("""
        experiments:
          a: {model: git-mv-c-cl, grid: {training: {epochs: [1, 2]}, views: [sv, mv]}}
          b: {like: a, training.epochs: 7, curriculum: null}
          c: {like: a, grid: null, schedule: {power: 3}}
        """)
    )
    assert [(each.name, each.settings.training.epochs) for each in found.grids["b"].cells] == [
        ("b-views_sv", 7),
        ("b-views_mv", 7),
    ]
    assert found["b-views_sv"].curriculum.chosen_route is None
    assert (found["c"].curriculum.route, found["c"].curriculum.schedule.power) == ("length", 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiments: {x: {like: cnn_hlsmt}}", "experiments.x.like`.*mean `cnn_hlstm`"),
        ("experiments: {x: {model: nik}}", "experiments.x.model`.*mean `nic`"),
        ("experiments: {x: {training: {epochs: 1}}}", "experiments.x` needs a `model`"),
        ("experiments: {x: nic}", "experiments.x` needs keys"),
        ("experiments: {x: {like: y}, y: {like: x}}", "circle: x -> y -> x"),
        ("experiments: {x: {like: nic, context: true}}", "experiments.x.context` is not a setting of `nic`"),
        ("experiments: {x: {like: nic, training: {epoch: 1}}}", "experiments.x.training.epoch`.*mean `epochs`"),
        ("experiments: {x: {like: nic, curiculum: cmcl}}", "mean `curriculum`"),
        ("experiments: {x: {like: best, search: {beam_size: 2}}}", "search` is not a setting of `best`"),
        ("experiments: {x: {like: git-sv, encoder: {depth: all}}}", "encoder` would do nothing"),
        ("experiments: {x: {like: nic, curriculum: {scores: [d9]}}}", "x.curriculum.scores`: `d9`"),
        ("experiments: {x: {like: nic, curriculum: {reverse: true}}}", "name the `scores`"),
        ("experiments: {x: {like: cnn_hlstm-d1, curriculum: {pacing: liner}}}", "mean `linear`"),
        ("experiments: {x: {like: cnn_hlstm-d1, curriculum: {route: dinamic}}}", "x.curriculum.route`.*dynamic"),
        ("experiments: {../x: {like: nic}}", "no safe folder name.*`x`"),
        ("experiments: {no: {like: nic}}", "no safe folder name"),
        ("experiments: {NIC: {like: nic}}", "`NIC` is taken"),
        ("experiments: {x.shuffled: {like: nic}}", "is taken"),
        ("experiments: {x: {like: nic, grid: {training.epochs: 3}}}", "needs a list"),
        ("experiments: {x: {like: nic, grid: {training.epoch: [3]}}}", "mean `epochs`"),
        (f"experiments: {{x: {{like: nic, grid: { {key: [*range(50)] for key in 'abcdefgh'} }}}}}", "the limit is 64"),
        ("experiments: {x: {like: nic, pick: validation}}", "goes with a `grid`"),
        ("experiments: {x: {like: nic, grid: {training.epochs: [1]}, pick: test}}", "can only be `validation`"),
        ("experiments: {x: {like: git-sv, grid: {views: [sv, mv]}, pick: validation}}", "different examples"),
        (
            "experiments: {x: {like: cnn_hlstm-d3, grid: {curriculum.bins: [5, 9]}}}",
            "`curriculum.bins` gives the same run",
        ),
        (
            "experiments: {x: {like: nic, grid: {training.epochs: [1, 2], duration: [5, 9]}}}",
            "`duration` gives the same",
        ),
        ("extensions: {methods: {nic: 'a:B'}}", "`nic` is taken"),
        (
            "{experiments: {x: {like: nic, grid: {model: [nic, best]}}}, tables: {t: {rows: x, by_observation: true}}}",
            "one row",
        ),
        (
            "{extensions: {predictions: {p: {file: a}}}, tables: {t: {rows: p, test_on: iu_xray}}}",
            "needs a trained row",
        ),
        ("extensions: {predictions: {p: {file: a, views: sv, tables: gitcxr_controls}}}", "has its `views`"),
        ("tables: {t: {rows: [nic, cnn_hlsmt]}}", "tables.t.rows`.*mean `cnn_hlstm`"),
        ("tables: {t: {rows: [nic, nic]}}", "`nic` twice"),
        ("tables: {t: {rows: [nic], against: best}}", "tables.t.against`: `best` is no row"),
        ("tables: {t: {rows: [nic, git-sv], against: nic}}", "test sets differ"),
        ("tables: {t: {rows: [git-mv, git-sv], against: git-mv}}", "test sets differ"),
        ("tables: {t: {rows: [nic], metrics: [blue4]}}", "tables.t.metrics`.*mean `bleu4`"),
        ("tables: {t: {rows: [nic], test_on: [iu_xrya]}}", "tables.t.test_on`.*mean `iu_xray`"),
        ("tables: {t: {row: [nic]}}", "mean `rows`"),
        ("tables: {table4: {rows: [nic]}}", "is taken"),
        ("tables: {a/b: {rows: [nic]}}", "no safe folder name"),
    ],
    ids=lambda value: value[:60],
)
def test_a_mistake_is_refused_with_its_key(text, message):
    with pytest.raises(UserError, match=message):
        designed(text)


@pytest.mark.parametrize(
    ("given", "same_as"),
    [
        ("{like: git-mv-c-cl, curriculum: cmcl}", "git-mv-c-cmcl"),
        ("{like: paced, curriculum: length}", "cnn_hlstm-cl"),
        ("{like: paced, curriculum: none}", "cnn_hlstm"),
        ("{like: paced, curriculum: {pacing: null, schedule.power: 2}, training: null}", "cnn_hlstm-d3"),
        ("{like: named, model.width: null}", "cnn_hlstm-d3"),
        ("{grid: {model: [git-mv-c]}}", "git-mv-c"),
    ],
)
def test_other_spellings_of_an_experiment(given, same_as):
    paced = "{like: cnn_hlstm-d3, grid: {curriculum.pacing: [linear, steps]}, pick: validation}"
    found = experiments_of(
        designed(f"experiments: {{x: {given}, paced: {paced}, named: {{model: {{name: cnn_hlstm-d3, width: 8}}}}}}")
    )
    ours, theirs = found.grids["x"].cells[0] if "grid" in given else found["x"], found[same_as]
    assert ours.settings == theirs.settings and ours.curriculum.chosen_route == theirs.curriculum.chosen_route
    assert ours.curriculum.model_dump(exclude={"route"}) == theirs.curriculum.model_dump(exclude={"route"})


def test_a_row_that_picks_claims_nothing_that_its_cells_differ_in():
    config = designed("""
        experiments: {x: {grid: {model: [nic, cnn_hlstm]}, pick: validation}}
        tables: {t: {rows: [x], columns: [model, route], title: ~100 studies}}
        extensions: {predictions: {p: {file: a, tables: [table4, beyond]}}}
    """)
    assert table_rows(config, "t", "demo")[0].columns == {"model": "as picked", "route": "none"}
    assert rows(config, "beyond")[-1] == ("outside-p", "outside-p", "baseline")


def test_an_own_score_sees_the_labels_of_training_studies_alone(made_up_pixels, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("counting", "statistics"):
        Path(f"{name}.py").write_text("def score(examples, labels): return range(len(labels), 14)")
    scores = {name: {"path": f"{name}:score", "needs": ["labels"]} for name in ("counting", "statistics")}
    builder = Builder(extensions={"difficulties": scores})
    assert read_table(builder.make(WORK / "difficulty/counting.parquet"))["score"][0] == 7
    with pytest.raises(UserError, match=r"statistics\.py has the name of an installed module"):
        builder.make(WORK / "difficulty/statistics.parquet")


def test_a_preset_may_be_a_file_that_starts_from_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("laptop.yaml").write_text("preset: cpu\nseeds: [5]\ncmcl: {model: {dropout: 0.2}}")
    config = load_config({"preset": "laptop.yaml", "seeds": [6]})
    assert (config.cmcl.model.width, config.cmcl.model.dropout, config.seeds) == (128, 0.2, (6,))
    assert config.work_folder("demo") == Path("results/demo/laptop")
    Path("laptop.yaml").rename("pixels.yaml")
    with pytest.raises(UserError, match="`pixels` is taken"):
        load_config({"preset": "pixels.yaml"})


def test_runs_are_tested_elsewhere_with_their_own_encoder_examples_and_controls():
    config = designed("tables: {t: {rows: [nic, nic.shuffled, nearest], against: nic, test_on: [mimic_cxr]}}")
    home, away = table_plan(config, "t", "demo").datasets
    assert [row.setting for row in away.rows] == [row.setting for row in home.rows]
    assert (away.name, away.rows[1].columns["trained_on"]) == ("mimic_cxr", "demo")
    recipes = type(Builder().plan)(config, "mimic_cxr").recipes
    generation, control = (
        recipes[f"results/mimic_cxr/demo/runs/{row.system}/seed{{seed}}/predictions.parquet"] for row in away.rows[1:]
    )
    assert generation.inputs["weights"].startswith("results/demo/") and control.inputs["train"].startswith(
        "results/demo/"
    )
    assert recipes[generation.inputs["pooled"]].inputs["backbone"].startswith("results/demo/")
    examples = recipes[generation.inputs["test"].replace("test.", "train.")]
    assert examples.values["examples"]["values"] == {"per_example": "pair"}  # not MIMIC-CXR's single images


@pytest.mark.parametrize(
    ("function", "shares"),
    [
        (pacing.linear, [0.04, 0.16, 0.52, 1, 1]),
        (pacing.geometric, [0.04, 0.04**0.875, 0.2, 1, 1]),
        (pacing.steps, [0.04, 0.04, 0.52, 1, 1]),
    ],
)
def test_pacing_functions(function, shares):
    assert [function(step, 8, 0.04) for step in (0, 1, 4, 8, 99)] == pytest.approx(shares)


@pytest.mark.parametrize("model", ["nic", "co_attention", "git", "best"])
@pytest.mark.parametrize("route", ["dynamic", "length"])
def test_any_curriculum_trains_any_method(made_up_pixels, model, route):
    curriculum = {"scores": ["d1", "d2", "d3", "d4", "d5"], "route": route, "reverse": True}
    builder = Builder(experiments={"x": {"model": model, "curriculum": curriculum}})
    assert len(builder.predictions("x")) == 3
    assert ("curriculum" if route == "dynamic" else "mean_bin") in read_table(builder.run("x") / "trace.parquet")


def test_reversed_it_starts_with_the_hardest_and_follows_its_pacing(made_up_pixels):
    easy = {"model": "nic", "training": {"batch_size": 2}, "curriculum": {"scores": "d5", "duration": 6}}
    builder = Builder(
        experiments={"easy": easy, "hard": {"like": "easy", "curriculum": {"reverse": True, "pacing": "linear"}}}
    )
    lengths = read_table(builder.make(WORK / "difficulty/d5.parquet"))["score"]
    easy, hard = (read_table(builder.run(name) / "trace.parquet") for name in ("easy", "hard"))
    assert sorted(lengths.gather(easy["rows"][0])) == sorted(lengths)[:2]
    assert sorted(lengths.gather(hard["rows"][0])) == sorted(lengths)[-2:]
    assert hard["competence"].to_list() == pytest.approx([pacing.linear(step, 6, 0.01) for step in range(7)])


def test_a_grid_picks_on_validation_and_only_that_cell_sees_the_test_split(made_up_pixels):
    grid = {"training.learning_rate": [1e-9, 0.1, 1e-8]}
    builder = Builder(
        experiments={"x": {"model": "nic", "training": {"epochs": 12}, "grid": grid, "pick": "validation"}}
    )
    run, cells = builder.run("x"), [cell.name for cell in builder.plan.experiments.grids["x"].cells]
    assert builder.trained == cells
    scores = [read_table(WORK / f"runs/{cell}/seed0/curves.parquet")["score"].max() for cell in cells]
    assert scores[1] > max(scores[0], scores[2])
    assert read_json(run.parent / "choice.json")["description"] == "training.learning_rate = 0.1"
    weights = builder.make(run / "weights.safetensors").read_bytes()
    assert weights == (WORK / f"runs/{cells[1]}/seed0/weights.safetensors").read_bytes() and builder.trained == cells
    assert list(WORK.glob("runs/*/*/predictions.parquet")) == [run / "predictions.parquet"]


def test_names_with_the_same_settings_share_a_run_and_renaming_trains_nothing(made_up_pixels):
    ours = {"model": "nic", "model.width": 9, "curriculum": {"scores": ["d4"]}}
    first = Builder(experiments={"ours": ours, "twin": {"like": "ours", "search": {"beam_size": 2}}})
    first.run("twin"), first.run("ours")
    assert sorted(first.trained) == ["ours", "ours.judge", "ours.plain"]
    renamed = Builder(experiments={"baseline": {"model": "nic", "model.width": 9}, "other": ours})
    assert renamed.predictions("other").equals(first.predictions("ours")) and renamed.trained == []
    renamed.run("other", seed=1)
    assert sorted(renamed.trained) == ["baseline", "other", "other.judge"]


def test_an_endless_chain_of_likes_is_refused():
    chain = {f"e{number}": {"like": f"e{number + 1}"} for number in range(1500)} | {"e1500": {"model": "nic"}}
    with pytest.raises(UserError, match="chain of over 50"):
        experiments_of(load_config({"experiments": chain}))
