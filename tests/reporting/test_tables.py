"""From scores files to rows, and from rows to Markdown."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.plan.tables import table_rows
from cxr_curriculum.reporting.tables.layout import UNMARKED_INTERVAL, Grid, Layout, lay_out, listed_notes
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.reporting.tables.measured import measured_table
from cxr_curriculum.reporting.tables.plan import DatasetPlan, RowPlan, TablePlan
from cxr_curriculum.reporting.tables.published import published_rows, with_published
from cxr_curriculum.storage import read_table, write_table
from tests.evaluation.made_up import findings, scored, written

SETTINGS = ScoringSettings(resamples=999)
RNG = np.random.default_rng(0)
FOUND = findings(40, RNG)
SYSTEMS = {
    "plain": [written(FOUND, 0.4, RNG) for _ in range(3)],
    "perfect": [written(FOUND)] * 3,
    "stuck": [["the lungs are clear ."] * 40] * 3,
}


def measured_rows(plan, settings):
    return measured_table(plan, settings).rows


def plan_for(folder, systems=tuple(SYSTEMS), seeds=3, layout="iu_xray", labeller="chexbert"):
    runs = [
        scored(written(FOUND), SYSTEMS[system][seed], system, seed, "gitcxr")
        for system in systems
        for seed in range(seeds)
    ]
    write_table(pl.concat(runs), folder / "scores.parquet")
    rows = [RowPlan(system, system, None if system == systems[0] else systems[0]) for system in systems]
    return TablePlan("table", "Title", "cpu", labeller, [DatasetPlan("mine", layout, folder / "scores.parquet", rows)])


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    return measured_rows(plan_for(tmp_path_factory.mktemp("scores")), SETTINGS)


def test_rows_hold_means_spreads_intervals_and_corrected_tests(measured):
    plain, perfect, _ = measured.iter_rows(named=True)
    by_seed = [scored(written(FOUND), run, protocol="gitcxr")["rouge_l"].mean() for run in SYSTEMS["plain"]]
    assert (plain["rouge_l"], plain["rouge_l_sd"]) == pytest.approx((np.mean(by_seed), np.std(by_seed, ddof=1)))
    assert plain["rouge_l_low"] < plain["rouge_l"] < plain["rouge_l_high"] and plain["rouge_l_p"] is None
    assert perfect["rouge_l_p"] < 0.01
    assert perfect["rouge_l_p_patients"] == pytest.approx(2 / 1000)  # the least that 999 resamples allow, in two tests
    assert perfect["rouge_l_p_seeds"] < 0.01
    assert (plain["seeds"], plain["n"], plain["dataset"], plain["preset"]) == (3, 40, "mine", "cpu")


def test_a_row_with_a_baseline_holds_its_difference_and_the_paired_interval(measured):
    plain, perfect, _ = measured.iter_rows(named=True)
    assert plain["bleu4_diff"] is plain["bleu4_diff_low"] is None
    # The perfect system scores 1 in every resample, so the interval mirrors its baseline's.
    assert [perfect[f"rouge_l_diff{end}"] for end in ("", "_low", "_high")] == pytest.approx(
        [1 - plain[f"rouge_l{end}"] for end in ("", "_high", "_low")], abs=0.01
    )


@pytest.mark.parametrize("by_observation", [False, True])
def test_foreign_references_give_an_empty_f1_and_the_reason(tmp_path, by_observation):
    plan = replace(plan_for(tmp_path, ["perfect"], seeds=1), by_observation=by_observation)
    file = plan.datasets[0].scores
    write_table(read_table(file).with_columns(reference_language=pl.lit("Spanish")), file)
    table = measured_rows(plan, SETTINGS)
    assert table["f1" if by_observation else "f1_micro"].count() == 0
    assert "not 40 of 40 references, which seem to be in Spanish" in to_markdown(lay_out("Title", table))


def test_a_table_has_the_metrics_that_it_chose_in_their_order(tmp_path):
    plan = plan_for(tmp_path, labeller="rules")
    scores = read_table(plan.datasets[0].scores)
    further = {"metric_mine": pl.col("rouge_l") * 2, "metric_bertscore": 0.5, "variant_bertscore": pl.lit("layer 3")}
    write_table(scores.with_columns(**further), plan.datasets[0].scores)
    table = measured_rows(replace(plan, metrics=("mine", "rouge_l", "bertscore")), SETTINGS)
    assert table["mine_diff_low"][1] == pytest.approx(2 * table["rouge_l_diff_low"][1]) and "bleu4" not in table
    layout = lay_out("Title", table)
    assert layout.grids[0].header == ["Setting", "mine", "ROUGE-L", "BERTScore", "Distinct", "Length"]
    assert "BERTScore is layer 3." in layout.notes and not table["note"].str.contains("labeller").any()
    assert {"bleu4", "mine_p", "bertscore_diff"} <= set(measured_rows(plan, SETTINGS).columns)


def test_one_seed_gets_no_verdict_and_one_line_on_how_to_add_seeds(tmp_path):
    table = measured_rows(plan_for(tmp_path, seeds=1), SETTINGS)
    row = table.row(1, named=True)
    assert [row[f"bleu4_{part}"] for part in ("sd", "diff_low", "diff_high", "p", "p_seeds")] == [None] * 5
    assert row["bleu4_diff"] > 0 and row["bleu4_p_patients"] < 0.05
    printed = to_markdown(lay_out("Title", table))
    assert printed.count("--config seeds=0,1,2") == 1 and not set(printed) & set("↑↓⇑⇓")


def test_one_run_of_a_control_is_tested_and_one_file_of_outside_predictions_is_not(tmp_path):
    plan = plan_for(tmp_path, ["plain"])
    (part,), single = plan.datasets, ["control-nearest-cmcl", "outside-theirs"]
    runs = [scored(written(FOUND), written(FOUND), system, 0, "gitcxr") for system in single]
    write_table(pl.concat([read_table(part.scores), *runs]), part.scores)
    part.rows.extend(RowPlan(system, system, "plain") for system in single)
    plain, control, outside = measured_rows(plan, SETTINGS).rows(named=True)
    assert control["bleu4_p"] < 0.05 and outside["bleu4_p"] is outside["bleu4_diff_low"] is None
    assert "one for each seed" in outside["note"] and "seed" not in plain["note"] + control["note"]


def test_an_interval_that_excludes_zero_without_a_mark_is_explained(measured):
    assert UNMARKED_INTERVAL in lay_out("Title", measured.with_columns(bleu4_p=0.06)).notes
    assert UNMARKED_INTERVAL not in lay_out("Title", measured.head(2)).notes


def test_notes_tell_of_demo_data_the_stand_in_labeller_and_collapse(tmp_path, caplog, measured):
    notes = measured_rows(plan_for(tmp_path, seeds=1, layout="demo", labeller="rules"), SETTINGS)["note"]
    assert all("generated demo data" in note and "rule labeller" in note for note in notes)
    assert ["collapsed" in note for note in notes] == [False, False, True]
    assert "collapsed output in stuck." in caplog.text
    assert not measured["note"].str.contains("demo|labeller").any()


def test_a_test_set_of_few_patients_gets_no_interval_and_no_mark(tmp_path, measured):
    plan = plan_for(tmp_path)
    write_table(read_table(scores := plan.datasets[0].scores).filter(pl.col("patient_id") != "0000"), scores)
    table = measured_rows(plan, SETTINGS)
    assert table["note"].str.contains("under 20 test patients").to_list() == [True] * 3
    assert set(table.select(pl.col("^.*_(low|high|p)$")).null_count().row(0)) == {3}
    assert not measured["note"].str.contains("patients").any()


def test_the_table_of_observations(tmp_path):
    table = measured_rows(replace(plan_for(tmp_path, ["perfect"]), by_observation=True), SETTINGS)
    assert table["observation"].to_list() == [*OBSERVATIONS, "macro", "micro"]
    heart = table.row(1, named=True)
    assert (heart["precision"], heart["recall"], heart["f1"], heart["support"]) == (1, 1, 1, FOUND[:, 0].sum())
    assert published_rows("gitcxr_table3")["observation"].to_list() == table["observation"].to_list()


@pytest.mark.parametrize("table", ["table1", "table4", "gitcxr_table2"])
def test_published_rows_are_named_as_ours(table):
    ours = [row.setting for row in table_rows(load_config({}), table, "demo")]
    assert published_rows(table, ("iu_xray",))["setting"].to_list() == ours


def test_published_rows_are_marked_and_keep_the_two_meteors_apart(measured):
    table = with_published(measured, published_rows("gitcxr_table1"))
    assert table["source"].to_list() == ["measured"] * 3 + ["published: GIT-CXR, Table 1"] * 12
    meteors = {
        setting: rest for setting, *rest in table.select("setting", "meteor", "meteor_nltk", "meteor_kind").rows()
    }
    assert meteors["GIT-CXR (MV+C+CL)"] == [None, 0.369, "NLTK"]
    assert meteors["R2Gen (2020)"] == [0.142, None, "Java 1.5"]


def test_print_marks_differences_and_sets_published_figures_apart(measured):
    layout = lay_out("Title", measured, published_rows("table4"))
    ours, intervals, differences, _, theirs = layout.grids
    gain, low, high = (measured[f"bleu4_diff{end}"][1] for end in ("", "_low", "_high"))
    assert differences.rows[0][:3] == ["perfect", "plain", f"+{gain:.3f} (+{low:.3f} to +{high:.3f})"]
    assert ours.rows[1][ours.header.index("BLEU-4")] == "1.000 ± 0.000↑"
    assert ours.rows[2][ours.header.index("BLEU-4")].endswith("↓")
    assert intervals.rows[1][:3] == ["perfect", "plain", f"1.000 to 1.000, p = {measured['bleu4_p'][1]:.3f}"]
    assert theirs.caption == "Not measured here, but published: CMCL, Table 4"
    assert theirs.rows[7][theirs.header.index("BLEU-4")] == "0.155"
    assert "Dataset: mine; Preset: cpu; Protocol: gitcxr" in layout.circumstances
    assert "Collapsed output: stuck." in layout.notes


def test_a_note_names_the_dataset_where_it_does_not_hold_on_all():
    rows = {"setting": list("abab"), "dataset": list("xxyy"), "note": ["one", "two", "one; demo", "demo"]}
    assert listed_notes(pl.DataFrame(rows)) == ["One: a.", "Two: b on x.", "Demo: all rows on y."]


def test_users_text_stays_text_in_markdown():
    texts = ["<script>", "=1+1", "50% & _x_", "a|b", "*a*", "[a](b)", "`a` \\", "cnn_hlstm", "&amp;", "~~a~~", "0.1*"]
    markdown = to_markdown(Layout("Title", "n: 1", [Grid("Rows", ["Setting"], [[text] for text in texts], 1)], []))
    parsed = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    cells = [token.children for token in parsed if token.type == "inline"][-len(texts) :]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [[("text", text)] for text in texts]
