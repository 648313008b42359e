"""What a table says of a comparison: one p-value everywhere, its groups, its rewards, and the columns asked for."""

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.run import table_lines
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.report import meaning_of
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.reporting.pages.report.answers import answers_of, summaries
from cxr_curriculum.reporting.tables.collapse import OFF_LENGTH, SHRUNK, collapse_notes
from cxr_curriculum.reporting.tables.disclosure import shareable_groups
from tests.reporting.made_up_results import STUDIES, build_table, graded_scores, write_attributes

PAIR = {"rows": ["cnn_hlstm", "nic"], "against": "cnn_hlstm"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def configured(experiments=None, **tables):
    return load_config({"tables": tables, "experiments": experiments or {}, "scoring": {"resamples": 100}})


def printed_forms(name):
    """The terminal's, Markdown and LaTeX."""
    folder = configured().work_folder("demo") / "tables"
    markdown = (folder / f"{name}.md").read_text()
    return "\n".join(table_lines(markdown)), markdown, (folder / f"{name}.tex").read_text()


def test_a_comparison_has_one_p_value_in_every_table_and_whichever_row_is_the_baseline():
    wide = {"rows": ["cnn_hlstm", "nic", "co_attention", "nic.shuffled", "constant"], "against": "cnn_hlstm"}
    turned = {"rows": [{"name": "ours", "system": "nic"}, "cnn_hlstm", "constant"], "against": "ours"}
    config, errors = configured(wide=wide, turned=turned), {"cnn_hlstm": 0.3, "nic": 0.22}
    first, second = (build_table(config, name, errors) for name in ("wide", "turned"))
    nic, baseline = first.rows.row(1, named=True), second.rows.row(1, named=True)
    assert 0 < nic["bleu4_p"] == baseline["bleu4_p"] < 1 and nic["bleu4_diff_low"] == -baseline["bleu4_diff_high"]
    assert "those of the table wide, which corrects them for 2 tests" in baseline["note"]
    alone = build_table(configured(mine=PAIR), "mine", errors).rows
    assert nic["bleu4_p"] == pytest.approx(2 * alone["bleu4_p"][1], abs=2e-6)
    # The first table has no row that tests nic against the constant report, and the second has.
    lines = [table.comparisons.filter(system="nic", against="constant", metric="bleu4") for table in (first, second)]
    assert lines[0]["p"].item() == lines[1]["p"].item() == second.rows["bleu4_p"][2]
    assert lines[0]["diff"].item() == -second.rows["bleu4_diff"][2] and lines[0]["verdict"].item() == "better"


def test_every_form_has_the_columns_asked_for_the_tuning_the_absent_findings_and_the_power():
    experiments = {
        "back": {"like": "cnn_hlstm-d3", "curriculum": {"reverse": True}},
        "tuned": {"like": "nic", "grid": {"training.epochs": [20, 5]}, "pick": "validation"},
    }
    table = {"rows": ["cnn_hlstm-d3", "back", "tuned"], "against": "cnn_hlstm-d3", "columns": ["model", "curriculum"]}
    rows = build_table(configured(experiments, mine=table), "mine").rows
    for text in printed_forms("mine"):
        assert all(said in text for said in ("Curriculum", "d3, single, reversed", "epochs=5", "best of 2 settings"))
        assert "never occurs in the test set (Enlarged Cardiomediastinum, " in text
        assert f"BLEU-4 {rows['bleu4_detectable'].min():.3f}" in text and "differences would need" in text


def test_nothing_found_is_said_with_the_largest_difference_that_remains_possible():
    table = build_table(configured(mine=PAIR | {"metrics": ["rouge_l"]}), "mine")
    (answer,), row = answers_of(table).answers, table.rows.row(1, named=True)
    bound = max(-row["rouge_l_diff_low"], row["rouge_l_diff_high"])
    assert answer.verdict == f"No difference larger than {bound:.3f} in ROUGE-L"
    assert f"would find a difference of {row['rouge_l_detectable']:.3f} in ROUGE-L (the observed" in answer.sentences


def test_a_control_above_the_models_and_a_verdict_that_rests_on_the_stand_in_are_said():
    mine = {"rows": ["cnn_hlstm", "nic", "nearest"], "against": "cnn_hlstm", "metrics": ["f1_abnormal"]}
    answered = answers_of(build_table(configured(mine=mine), "mine", {"nic": 0, "control-nearest-cmcl": 0.1}))
    (said,) = answered.outscored.values()
    assert said.startswith("Nearest image's report, which learns nothing, scores better in F1 abnormal (0.")
    assert "than CNN-HLSTM (" in said and "NIC" not in said
    assert "rests on the labeller “rules”" in answered.answers[0].sentences


REWARDED = {
    "first": {"like": "nic", "init_from": "nic", "objective": {"name": "grpo", "rewards": ["f1_example"]}},
    "second": {"like": "nic", "init_from": "first", "objective": {"name": "scst", "rewards": ["bleu2"]}},
}


def test_rewarded_columns_are_marked_in_every_form_and_decide_nothing():
    table = build_table(configured(REWARDED, mine={"rows": ["nic", "second"], "against": "nic"}), "mine", {"second": 0})
    marked = "bleu1, bleu2, bleu3, bleu4, f1_macro, f1_micro, f1_micro5, f1_abnormal, f1_example"
    assert table.rows["rewarded_on"][0] is None and set(table.rows["rewarded_on"][1].split(", ")) == set(
        marked.split(", ")
    )
    terminal, _, latex = printed_forms("mine")
    assert [line.count("†") for line in terminal.splitlines() if line.startswith("| ")] == [0, 0, 0, 9]
    assert (
        "† The row was rewarded" in terminal
        and r"\textbf{1.000}\textsubscript{$\pm$.000}${\uparrow}$${\dagger}$" in latex
    )
    (answer,) = answers_of(table).answers
    assert [each.metric for each in answer.deciding] == ["ROUGE-L"]
    assert answer.verdict == "Yes in its wording; its findings were rewarded, so they cannot tell"


def test_a_table_of_rewarded_columns_alone_gives_no_verdict():
    mine = {"rows": ["nic", "first"], "against": "nic", "metrics": ["f1_abnormal"]}
    (answer,) = answers_of(build_table(configured(REWARDED, mine=mine), "mine", {"first": 0})).answers
    assert answer.verdict.startswith("Cannot tell") and "F1 abnormal +" in answer.sentences


def test_a_shared_bound_does_not_speak_for_a_rewarded_score():
    config = configured(REWARDED, mine={"rows": ["nic", "first", "cnn_hlstm"], "against": "nic"})
    change, *_ = summaries([answers_of(build_table(config, "mine"))])
    assert {models[0]: "F1" in verdict for verdict, models in change.verdicts.items()} == {
        "First": False,
        "CNN-HLSTM": True,
    }
    assert "started from first, rewarded on f1_example and bleu2" in meaning_of(config, "demo", "second")


def test_a_collapse_of_length_or_variety_in_one_seed_is_noted():
    scores, first = graded_scores("nic", 0.3), pl.col("seed") == 0

    def notes(column, value, baseline=None):
        return collapse_notes(scores.with_columns(pl.when(first).then(value).otherwise(column).alias(column)), baseline)

    assert collapse_notes(scores, scores) == notes("prediction_key", pl.col("prediction_key") % 8) == []
    assert notes("prediction_key", pl.col("prediction_key") % 8, scores) == [f"{SHRUNK} distinct reports"]
    short = scores.with_columns(pl.when(first).then(5).otherwise("prediction_length").alias("prediction_length"))
    assert collapse_notes(short, short) == [OFF_LENGTH]  # the rewards did not shorten it
    assert notes("prediction_length", 500, scores) == [OFF_LENGTH]
    assert notes("prediction_length", 5, scores) == [OFF_LENGTH, f"{SHRUNK} length"]


def test_a_group_scores_as_its_studies_alone_and_a_planted_gap_is_found():
    config = configured(mine=PAIR | {"by": ["sex", "site"], "metrics": ["rouge_l"]})
    write_attributes(config)
    errors = {"nic": np.where(np.arange(STUDIES) % 2, 0.5, 0.05)[:, None]}  # worse for the men
    rows = build_table(config, "mine", errors).rows
    assert rows.filter(setting="nic").select("group", "value", "n", "small").rows() == [
        (None, None, 80, None),
        ("sex", "female", 40, False),
        ("sex", "male", 40, False),
        ("site", "007", 50, False),
        ("site", "Hilltop", 4, True),
        ("site", "Lakeside", 14, True),
        ("site", "(unknown)", 12, True),
    ]
    women, men = rows.filter(setting="nic", group="sex").rows(named=True)
    assert men["rouge_l"] == pytest.approx(graded_scores("nic", errors["nic"])["rouge_l"][1::2].mean(), abs=1e-6)
    assert men["rouge_l_gap"] == pytest.approx(men["rouge_l"] - women["rouge_l"], abs=2e-6)
    assert men["gap_to"] == "female" and men["rouge_l_gap_high"] < 0 and men["rouge_l_gap_p"] < 0.05
    assert rows.filter(setting="cnn_hlstm", value="male")["rouge_l_gap_p"].item() > 0.05
    assert women["rouge_l_diff_low"] > 0 > men["rouge_l_diff"]
    assert rows.filter("small").select(pl.col("^.*_(low|high|p)$").is_null().all()).row(0) == (True,) * 8
    for text in printed_forms("mine"):
        assert "sex male less female: ROUGE-L -0." in text and ("Hilltop‡" in text or r"Hilltop${\ddagger}$" in text)


def test_an_unknown_column_gets_those_that_exist():
    with pytest.raises(
        UserError, match=r"`tables.mine.by`.* no column `gender`. Choose from sex, age_band, view, site"
    ):
        check_design(configured(mine=PAIR | {"by": "gender"}))
    write_attributes(config := configured(mine=PAIR | {"by": "view"}))
    with pytest.raises(UserError, match=r"no column `view`. Choose from sex, site\."):
        build_table(config, "mine")


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        ({"Ax": 30, "Bx": 11}, "ABx"),
        ({"Ax": 30, "Bx": 10}, "x"),  # all less A is B
        ({"Ax": 30, "Bx": 20, "Cx": 4, "Dx": 3}, "Ax"),
        ({"Ax": 30, "Bx": 20, "Cx": 6, "Dx": 5}, "ABx"),
        ({"Ax": 30, "Bx": 4, "Cy": 40, "Dy": 8}, "xy"),  # the region x less its site A is B
        ({"Ax": 30, "Ay": 3, "By": 40}, "xy"),  # A less x is three patients
    ],
)
def test_no_small_group_can_be_worked_out_from_the_shared_ones(cells, shown):
    studies = [cell for cell, count in cells.items() for _ in range(count)]
    attributes = {name: pl.Series([cell[at] for cell in studies]) for at, name in enumerate(["site", "region"])}
    assert {value for _, value in shareable_groups(pl.Series(range(len(studies))), attributes)} == set(shown)


def test_many_studies_of_few_patients_are_a_small_group():
    sites = {"site": pl.Series(["A"] * 30 + ["B"] * 30)}
    assert shareable_groups(pl.Series([*range(30), *[99] * 30]), sites) == set()
