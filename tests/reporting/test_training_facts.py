"""What tables, figures and answers say of the training behind a row."""

import polars as pl
import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.run import table_lines
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.reporting.figures.forest import forest
from cxr_curriculum.reporting.pages.report.answers import answers_of
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.reporting.tables.training_facts import NOT_ALONE, differing_settings
from cxr_curriculum.storage import write_json, write_table
from tests.reporting import made_up_results as made_up
from tests.scripts import script

LONGER = {"like": "cnn_hlstm-d3", "training": {"epochs": 40}}


def planned(experiment, baseline="cnn_hlstm", row="ours"):
    tables = {"mine": {"rows": [baseline, row], "against": baseline}}
    config = load_config({"experiments": {"ours": experiment}, "tables": tables, "scoring": {"resamples": 100}})
    return table_plan(config, "mine", "demo"), config


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("experiment", "baseline", "differing"),
    [
        (LONGER, "cnn_hlstm", {"curriculum": "set vs none", "training.epochs": "40 vs 20"}),
        (
            {"like": "cnn_hlstm-d3", "curriculum": {"reverse": True}},
            "cnn_hlstm-d3",
            {"curriculum.reverse": "true vs false"},
        ),
        ({"like": "cnn_hlstm-d3", "curriculum": {"route": "single"}}, "cnn_hlstm-d3", {}),
        ({"like": "nic", "training": {"micro_batch_size": 2}}, "cnn_hlstm", {"model": "nic vs cnn_hlstm"}),
        ({"like": "nic", "init_from": "nic"}, "nic", {"init_from": "nic vs none"}),
        ({"like": "nic", "objective": "focal"}, "nic", {"objective.name": "focal vs cross_entropy"}),
        ({"like": "nic", "encoder": {"weights": "/home/dr_x/mine"}}, "nic", {"encoder.weights": "mine vs resnet-50"}),
    ],
)
def test_the_settings_that_differ(experiment, baseline, differing):
    theirs, ours = planned(experiment, baseline)[0].datasets[0].rows
    assert differing_settings(ours, theirs) == differing


def test_of_a_grid_the_picked_cell_counts():
    theirs, ours = (
        planned({"like": "cnn_hlstm", "grid": {"training.epochs": [20, 5]}, "pick": "validation"})[0].datasets[0].rows
    )
    for cell, differing in enumerate([{}, {"training.epochs": "5 vs 20"}]):
        write_json({"cell": cell}, ours.described_in["picked"])
        assert differing_settings(ours, theirs) == differing


def test_every_form_says_what_else_differs_and_what_a_run_never_saw(tmp_path, caplog):
    plan, config = planned(LONGER)
    (part,), references = plan.datasets, made_up.REFERENCES * 5
    write_json({"description": "x"}, part.rows[0].described_in["encoder"])
    write_table(pl.DataFrame({"rows": [[2]] * 240}), part.rows[1].traces[0])
    made_up.write_training(plan)
    scores = made_up.scores({"cnn_hlstm": ["the lungs are clear ."] * 20, "ours": references}, references)
    write_table(pl.concat([scores, scores.with_columns(seed=1)]), part.scores)
    csv, markdown, latex = (tmp_path / name for name in ("t.csv", "t.md", "t.tex"))
    script("tabulate_scores")(plan, config.scoring, csv, markdown, latex)

    assert pl.read_csv(csv).select("steps", "unseen").rows() == [(120, 0), (240, 0.75)]
    for text in (csv.read_text(), "\n".join(table_lines(markdown.read_text())), latex.read_text()):
        assert all(said in text for said in ("training.epochs (40 vs 20)", "240", NOT_ALONE[1:], "never saw 75"))
    assert "never saw part of the training examples: 75% in ours." in caplog.text
    answered = answers_of(StoredTable.read(plan, csv))
    assert answered.answers[0].verdict == f"Better, but {NOT_ALONE}"
    assert NOT_ALONE in forest(answered, made_up.DEMO).legends[0].get_title().get_text()


def test_a_curriculum_that_outlasts_its_run_is_told_before_the_training(tmp_path, caplog):
    write_table(made_up.examples(), tmp_path / "train.parquet")
    for steps, warned in ((20, False), (21, True)):
        script("set_duration")(tmp_path / "duration.json", tmp_path / "train.parquet", (steps, 10, 2))
        assert ("ends before its hardest examples" in caplog.text) == warned
