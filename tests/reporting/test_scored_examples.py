import polars as pl
import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.plan.figures import comparable_systems
from cxr_curriculum.reporting.figures.scored_examples import scored_examples
from cxr_curriculum.storage import write_table
from tests.reporting import made_up_results as made_up
from tests.reporting.made_up_results import DEMO, REFERENCES
from tests.scripts import script


def test_examples_lie_at_the_last_systems_percentiles():
    references = ["no effusion ."] * 42
    written = {"first": references, "second": references}
    meteor = [*range(42), *range(41, -1, -1)]
    scores = made_up.scores(written, references).with_columns(meteor_nltk=pl.Series(meteor) / 100)
    tables = {system: made_up.predictions(reports, references) for system, reports in written.items()}
    table = scored_examples(scores, tables, 0, DEMO)
    assert table["system"].to_list() == ["first", "second"] * 6
    assert table.filter(system="second").select("level", "id", "score").rows() == [
        ("low", "ZQ39", 0.02),
        ("low", "ZQ38", 0.03),
        ("middle", "ZQ21", 0.20),
        ("middle", "ZQ20", 0.21),
        ("high", "ZQ3", 0.38),
        ("high", "ZQ2", 0.39),
    ]
    assert set(table["metric"]) == {"meteor_nltk"}


def test_reports_stay_text_and_a_missing_meteor_is_not_claimed(tmp_path):
    written = {"first": [""] * 4, "second": REFERENCES}
    write_table(made_up.scores(written), tmp_path / "scores.parquet")
    for system, reports in written.items():
        write_table(made_up.predictions(reports), tmp_path / system)
    files = [tmp_path / system for system in written]
    script("choose_examples")(tmp_path / "scores.parquet", files, list(written), tmp_path / "x.csv", 0, DEMO)
    assert pl.read_csv(tmp_path / "x.csv").filter(id="ZQ1")["reference"][0].startswith("'=1+1 <script>")
    assert r"\label{tab:x}" in (tmp_path / "x.tex").read_text()
    markdown = (tmp_path / "x.md").read_text()
    assert "<script>" not in markdown and "METEOR" not in markdown
    assert "low, middle and high ROUGE-L" in markdown and "Generated demo data" in markdown


def test_systems_with_different_test_sets_are_refused_before_any_job():
    assert comparable_systems(load_config({}), "demo", "gitcxr") == ("git-mv-c", "git-mv-c-cl")
    with pytest.raises(SystemExit, match="git-sv and git-mv have different test sets"):
        comparable_systems(load_config({}), "demo", "git-sv+git-mv")
