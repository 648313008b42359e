"""The table of baselines: whole references, then R2Gen's cut ones, then the published figures."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.plan.scores import score_group, table_plan
from cxr_curriculum.reporting.pages.report.answers import answers_of
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.storage import write_json, write_table
from tests.reporting.made_up_results import graded_scores, write_training
from tests.scripts import script


@pytest.mark.parametrize(
    ("dataset", "scoring", "expected"),
    [
        ("iu_xray", {}, (60, 3)),
        ("mimic_cxr", {}, (100, 10)),
        ("iu_xray", {"r2gen_references": {"max_tokens": 59}}, (59, 3)),
    ],
)
def test_one_part_has_whole_references_and_the_other_the_datasets_cut(dataset, scoring, expected):
    config = load_config({"dataset": dataset, "preset": "cpu", "scoring": scoring})
    parts = table_plan(config, "baselines", dataset).datasets
    whole, cut = (score_group(config, part.scores.stem, dataset) for part in (parts[0], parts[-1]))
    assert whole.shortened is None and (cut.shortened.max_tokens, cut.shortened.min_word_count) == expected
    assert whole.runs == cut.runs


def test_only_whole_references_are_tested_and_published_rows_say_that_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = {"rows": ["transformer", "r2gen"], "against": "r2gen", "cut_references": True, "against_published": True}
    config = load_config({"dataset": "iu_xray", "preset": "cpu", "scoring": {"resamples": 100}, "tables": {"t": rows}})
    plan = replace(table_plan(config, "t", "iu_xray"), name="baselines")
    write_training(plan)
    for part, protocol, error in zip(plan.datasets, ("r2gen", "r2gen-cut60-mask3"), (0.2, 0.1), strict=True):
        scores = pl.concat(graded_scores(row.system, error) for row in part.rows)
        write_table(scores.with_columns(protocol=pl.lit(protocol)), part.scores)
        for column, file in (each for row in part.rows for each in row.described_in.items()):
            write_json({"description": f"the {column}"}, file)
    csv, markdown = Path("table.csv"), Path("table.md")
    script("tabulate_scores")(plan=plan, scoring=config.scoring, csv=csv, markdown=markdown, latex=Path("table.tex"))

    table = pl.read_csv(csv)
    assert table["source"].to_list() == ["measured"] * 4 + ["published by their authors"] * 3
    assert table["protocol"][:4].to_list() == ["r2gen"] * 2 + ["r2gen-cut60-mask3"] * 2
    assert table["bleu4"][4:].to_list() == [0.165, 0.170, 0.175]
    assert table["bleu4_p"].is_not_null().to_list() == [True] + [False] * 6
    assert table.select("description", "encoder").row(0) == ("the description", "the encoder")
    assert "Not measured here, but published by their authors" in markdown.read_text()
    stored = StoredTable.read(plan, csv)
    assert stored.comparisons.filter(metric="bleu4")["diff"].to_list() == [table["bleu4_diff"][0]]
    assert len(answers_of(stored).answers) == 1
