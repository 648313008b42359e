"""A table's `conditions`, from config.yaml to the table and its figure."""

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.tables import check_design, table_rows, tables_of
from cxr_curriculum.reporting.figures.forest import forest
from cxr_curriculum.reporting.pages.report.answers import answers_of
from tests.reporting import made_up_results as made_up

FEW = {"resamples": 100}
CONDITIONS = {"clean": None, "few_steps": {"training.epochs": 2}}
ROWS = [{"name": "plain", "system": "cnn_hlstm"}, {"name": "easy_first", "system": "cnn_hlstm-d3"}]


def configured(experiments=None, other=None, **table):
    tables = {"mine": {"rows": ROWS, "against": "cnn_hlstm", "conditions": CONDITIONS} | table}
    tables |= {"other": other} if other else {}
    check_design(config := load_config({"experiments": experiments or {}, "tables": tables, "scoring": FEW}))
    return config


def test_each_row_is_tested_within_its_condition():
    config = configured(rows=[*ROWS, {"system": "cnn_hlstm-d3.shuffled", "against": "easy_first"}, "constant"])
    assert [(row.setting, row.system, row.baseline) for row in table_rows(config, "mine", "demo")] == [
        ("clean: plain", "cnn_hlstm", None),
        ("clean: easy_first", "cnn_hlstm-d3", "clean: plain"),
        ("clean: cnn_hlstm-d3.shuffled", "cnn_hlstm-d3.shuffled", "clean: easy_first"),
        ("clean: constant", "control-constant-cmcl", "clean: plain"),
        ("few_steps: plain", "cnn_hlstm-few_steps", None),
        ("few_steps: easy_first", "cnn_hlstm-d3-few_steps", "few_steps: plain"),
        ("few_steps: cnn_hlstm-d3.shuffled", "cnn_hlstm-d3-few_steps.shuffled", "few_steps: easy_first"),
        ("few_steps: constant", "control-constant-cmcl", "few_steps: plain"),
    ]
    short = experiments_of(config)["cnn_hlstm-d3-few_steps"]
    assert short.training.epochs == 2 and short.curriculum.scores == ("d3",)


def test_a_grid_gives_its_cells_under_each_condition():
    config = configured({"wide": {"like": "nic", "grid": {"model.width": [8, 16]}}}, rows=["wide"], against=None)
    assert [row.system for row in table_rows(config, "mine", "demo")][2:] == [
        "wide-few_steps-width_8",
        "wide-few_steps-width_16",
    ]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (
            {"conditions": {"a": {"training": {"epoch": 2}}}},
            "row `cnn_hlstm`: .*tables.mine.conditions.a.training.epoch",
        ),
        ({"conditions": {"a": {"like": "nic"}}}, "cannot have `like`"),
        ({"experiments": {"cnn_hlstm-few_steps": {"like": "nic"}}}, "conditions.few_steps.*is taken"),
        ({"other": {"rows": ROWS, "conditions": {"few_steps": {"training.epochs": 3}}}}, "Rename one"),
        ({"rows": ["cnn_hlstm", "cnn_hlsmt"]}, "is no experiment or control"),
        ({"against": "nic"}, "is no row of it"),
    ],
)
def test_mistakes_are_refused_before_any_job(settings, said):
    with pytest.raises(UserError, match=said):
        configured(**settings)


def test_the_shipped_study_gives_way_to_a_users_name():
    config = configured({"head_reader": {"like": "nic"}})
    assert "when_curricula_help" not in tables_of(config)
    assert [name for name in experiments_of(config) if name.startswith("head_reader")] == ["head_reader"]


def test_the_table_has_a_section_and_the_figure_a_panel_for_each_condition(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = made_up.build_table(configured(metrics=["f1_abnormal"]), "mine", {"cnn_hlstm-d3-few_steps": 0.02})
    assert table.rows["condition"].to_list() == ["clean", "clean", "few_steps", "few_steps"]
    latex = (tmp_path / "results/demo/demo/tables/mine.tex").read_text()
    assert latex.count("Few steps}") == 2 and "\nEasy first &" in latex

    answered = answers_of(table)
    assert [(each.model, each.outcome) for each in answered.compared] == [
        ("Clean: Easy first", "same"),
        ("Few steps: Easy first", "better"),
    ]
    clean, short = forest(answered, made_up.DEMO).axes
    assert [axes.get_title("left").partition("\n")[0] for axes in (clean, short)] == ["Clean", "Few steps"]
    assert [label.get_text() for label in clean.get_yticklabels()][1:] == ["Easy first vs Plain"]
    assert [axes.lines[-1].get_marker() for axes in (clean, short)] == ["o", "^"]
    assert clean.get_xlim() == short.get_xlim()
