import json
from pathlib import Path

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.plan.errors import errors_plan
from cxr_curriculum.plan.report import report_inputs, report_plan, withdraw_full_pages
from cxr_curriculum.plan.specs import spec
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.reporting.pages.report.plan import SHAREABLE_MARK

WORK = Path("results/demo/demo")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(name, content="built"):
    (WORK / name).parent.mkdir(parents=True, exist_ok=True)
    (WORK / name).write_text(content)


def inputs(targets=(), **settings):
    config = load_config(settings)
    return " ".join(report_inputs(config, report_plan(config, "demo", targets)))


def test_by_default_only_cmcls_table_4_is_needed():
    needed = inputs()
    assert all(name in needed for name in ("tables/table4.csv", "tables/controls.md", "figures/extremes_d4.png"))
    assert not any(name in needed for name in ("git", "attention", "table1"))


def test_what_is_built_is_followed_but_can_start_no_training():
    def param():
        return spec("write_report", plan=report_plan(load_config({}), "demo"))

    needed, params = inputs(), [param()]
    for name, content in [
        ("tables/gitcxr_table2.md", "a"),
        ("tables/gitcxr_table2.md", "b"),
        ("figures/a+b_figure4.png", ""),
    ]:
        build(name, content)
        params.append(param())
    assert len(set(params)) == 4 and param() == params[-1]
    assert inputs() == needed


def test_what_is_named_or_asked_for_in_the_same_command_is_needed():
    assert inputs(report={"include": ["gitcxr_figure3"]}).count("figures/gitcxr_figure") == 4  # wide and narrow
    assert "tables/gitcxr_table2.md" in inputs(["results/report.html", "results/tables/gitcxr_table2.csv"])
    assert "tables/gitcxr_examples.parquet" in inputs([f"{WORK}/tables/gitcxr_examples.tex"])
    assert "git" not in inputs(["results/iu_xray/cpu/tables/gitcxr_table2.csv"])


def test_a_misspelt_name_is_refused():
    with pytest.raises(SystemExit, match=r"names `table1\.csv`, which is no table or figure"):
        inputs(report={"include": ["table1.csv"]})


def test_attention_is_drawn_for_models_that_need_no_new_training():
    plan = plan_of(load_config({}), "demo")
    trained = json.loads(plan.recipes[plan.run_file("co_attention", "weights.safetensors")].spec(0))
    provenance = {"settings": trained["values"], "code_digest": trained["code"]}
    build("runs/co_attention/seed0/provenance.json", json.dumps(provenance))
    assert inputs().count("figures/attention_") == inputs().count("attention_co_attention.") == 2
    assert "attention" not in inputs(cmcl={"model": {"width": 8}})
    assert "attention" not in inputs(report={"shareable": True})
    assert inputs(report={"include": ["table1"]}).count("figures/attention_") == 8


def test_a_shareable_page_needs_no_study():
    assert not any(name in inputs(report={"shareable": True}) for name in ("pixels", "extremes", "predictions"))
    assert "errors.html" in inputs() and "errors.html" not in inputs(report={"shareable": True})


def test_the_page_waits_for_a_named_target_in_the_same_command():
    assert "table1.csv" not in inputs()
    assert "table1.csv" in inputs(["cmcl_models"])


def test_own_tables_take_the_place_of_table_4():
    tables = {"mine": {"rows": ["nic", "constant", "git-mv"]}}
    needed = inputs(tables=tables)
    assert "tables/mine.csv" in needed and "runs/nic/seed0/predictions" in needed
    assert not any(name in needed for name in ("table4", "cnn_hlstm", "figures/"))
    assert "table4.csv" in inputs(["cmcl"], tables=tables)
    sets = errors_plan(load_config({"tables": tables}), "demo").sets
    assert [[run.setting for run in each.runs] for each in sets] == [["nic", "constant"], ["git-mv"]]


def test_no_full_page_waits_under_the_name_of_a_shareable_one():
    build("report.html", "A full page")
    Path("results/report.html").write_text(SHAREABLE_MARK)
    withdraw_full_pages(load_config({}))
    assert (WORK / "report.html").exists()
    withdraw_full_pages(load_config({"report": {"shareable": True}}))
    assert list(Path("results").rglob("*.html")) == [Path("results/report.html")]
