from pathlib import Path

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.checks import check_outside_predictions
from cxr_curriculum.plan.scores import score_group, table_plan
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import check_design, table_rows, tables_of

DEFAULT = load_config({"seeds": [3, 4]})


def settings(config, table):
    return [row.setting for row in table_rows(config, table, "demo")]


def test_table4_has_eleven_rows_and_then_the_users_scores():
    assert settings(DEFAULT, "table4") == ["baseline", *"abcdefghij"]
    config = load_config({"extensions": {"difficulties": {"length": {"path": "mine:length"}}}})
    assert settings(config, "table4")[11:] == ["length"]


def test_table1_has_every_model_twice_on_every_dataset_and_outside_rows_on_one():
    extensions = {
        "models": {"mine": {"path": "mine:Model"}},
        "predictions": {"theirs": {"file": "a.csv", "tables": ["table1"]}},
    }
    config = load_config({"compare_datasets": ["demo", "iu_xray"], "extensions": extensions})
    demo, iu_xray = table_plan(config, "table1", "demo").datasets
    assert [row.setting for row in demo.rows[12:]] == ["mine", "mine+cmcl", "outside-theirs"]
    assert len(iu_xray.rows) == 14 and iu_xray.scores == Path("results/iu_xray/demo/scores/table1.parquet")


@pytest.mark.parametrize("table", tables_of(DEFAULT))
def test_a_row_is_tested_against_a_row_with_the_same_test_set(table):
    rows = {row.setting: row for row in table_rows(DEFAULT, table, "demo")}
    assert len(rows) == len(settings(DEFAULT, table))
    systems = plan_of(DEFAULT, "demo").systems
    for row in rows.values():
        assert systems[row.system].family == systems[rows[row.baseline or row.setting].system].family


def test_the_ablation_tests_one_change_at_a_time():
    baselines = {row.setting: row.baseline for row in table_rows(DEFAULT, "gitcxr_table2", "demo")}
    assert len(baselines) == 10
    assert {setting: baseline for setting, baseline in baselines.items() if "MV" in setting} == {
        "GIT-CXR (MV)": None,
        "GIT-CXR (MV+C)": "GIT-CXR (MV)",
        "GIT-CXR-CLS (MV+C)": "GIT-CXR (MV+C)",
        "GIT-CXR (MV+C+CL)": "GIT-CXR (MV+C)",
        "GIT-CXR-CLS (MV+C+CL)": "GIT-CXR-CLS (MV+C)",
    }


def test_controls_without_chance_have_one_run():
    runs = [(run.system, run.seed) for run in score_group(DEFAULT, "gitcxr_controls", "demo").runs]
    assert runs[-4:] == [
        ("control-constant-git-mv", 0),
        ("control-random-git-mv", 3),
        ("control-random-git-mv", 4),
        ("control-nearest-git-mv", 0),
    ]


def test_beyond_scores_each_papers_models_under_its_own_protocol():
    groups = [score_group(DEFAULT, each.scores.stem, "demo") for each in table_plan(DEFAULT, "beyond", "demo").datasets]
    assert [(group.protocol, list(group.references)) for group in groups] == [
        ("r2gen", ["cmcl"]),
        ("gitcxr", ["git-mv"]),
    ]
    assert {"best", "best.shuffled"} < {run.system for run in groups[0].runs}


def test_any_systems_make_a_group():
    group = score_group(DEFAULT, "git-sv-c+git-mv", "demo")
    assert (group.protocol, list(group.references), len(group.runs)) == ("gitcxr", ["git-sv", "git-mv"], 4)
    assert score_group(DEFAULT, "nic+cnn_hlstm-d3", "demo").protocol == "r2gen"


def test_outside_predictions_belong_to_one_test_set():
    def config(*tables):
        return load_config({"extensions": {"predictions": {"x": {"file": "x.csv", "tables": tables, "views": "sv"}}}})

    assert table_rows(config("gitcxr_table1"), "gitcxr_table1", "demo")[-1].baseline == "GIT-CXR (SV+C+CL)"
    with pytest.raises(UserError, match="one entry for each paper"):
        check_design(config("table4", "gitcxr_table1"))
    with pytest.raises(UserError, match=r"x\.csv does not exist"):
        check_outside_predictions(config("table4"))


def test_several_files_of_outside_predictions_are_seeds(tmp_path):
    def config(*files):
        return load_config({"extensions": {"predictions": {"x": {"file": list(files), "tables": ["table4"]}}}})

    files = [str(tmp_path / name) for name in ("a,1.csv", "b.csv")]
    for file in files:
        Path(file).write_text(file)
    runs = [run for run in score_group(config(*files), "table4", "demo").runs if run.system == "outside-x"]
    recipes = [plan_of(config(*files), "demo").recipes.find(str(run.predictions))[0] for run in runs]
    assert [(run.seed, str(recipe.values["file"])) for run, recipe in zip(runs, recipes, strict=True)] == [
        *enumerate(files)
    ]
    with pytest.raises(UserError, match="twice"):
        check_outside_predictions(config(files[0], files[0]))
    check_outside_predictions(config(*files))
    Path(files[1]).write_text(files[0])
    with pytest.raises(UserError, match="identical"):
        check_outside_predictions(config(*files))


def test_a_row_whose_encoder_learns_does_not_pass_for_frozen():
    config = load_config({"experiments": {"tuned": {"like": "nic", "encoder": {"train": "all"}}}})
    assert plan_of(config, "demo").systems["tuned"].described["encoder"] == "resnet-50, trained with the decoder"
