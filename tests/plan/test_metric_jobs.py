"""Metrics from config.yaml to the jobs that compute them."""

import json
import sys

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.run import _preflight
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.selection import validation_scores
from cxr_curriculum.plan import digests
from cxr_curriculum.plan.checks import all_checks
from cxr_curriculum.plan.scores import score_group, table_plan
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.training.settings import TrainingSettings

OWN = {"metrics": {"errors": {"path": "operator:ne", "higher_is_better": False}}}


def training(config):
    plan = plan_of(config, "demo")
    return plan.recipes[plan.run_file("cnn_hlstm", "weights.safetensors")]


def test_further_metrics_reach_the_score_job_and_no_training():
    tables = {"mine": {"rows": ["cnn_hlstm"], "metrics": ["bleu4", "errors"]}}
    config = load_config({"scoring": {"metrics": "cider,bertscore"}, "extensions": OWN, "tables": tables})
    scored = {name: score_group(config, name, "demo") for name in ("table4", "mine", "gitcxr_table3")}
    assert [[each.name for each in group.metrics] for group in scored.values()] == [
        ["cider", "bertscore"],
        ["errors"],
        [],
    ]
    assert scored["mine"].modules() == ["operator"] and table_plan(config, "mine", "demo").lower_is_better == (
        "errors",
    )
    assert training(config).spec(0) == training(load_config({})).spec(0)


@pytest.mark.parametrize(("selection", "own_files"), [("bleu4", set()), ("cider", {"cider", "ngrams"})])
def test_a_trainings_code_holds_no_metric_but_the_one_that_it_is_selected_on(selection, own_files, monkeypatch):
    files, parse = set(), digests._parse
    monkeypatch.setattr(digests, "_parse", lambda path, name: files.add(path) or parse(path, name))
    recipe = training(load_config({"cmcl": {"training": {"selection": selection}}}))
    digests.code_digest.cache_clear()
    told = TrainingSettings(**json.loads(recipe.spec(0))["values"]["training"])
    covered = {file.stem for file in files if "evaluation" in file.parts[-3:]}
    assert covered == {"selection", "settings", "bleu"} | own_files
    scores = validation_scores(["clear lungs", "mild edema"], ["clear lungs", "edema"], told.selection)
    assert scores["score"] == scores[selection] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scoring": {"metrics": ["bert_score"]}}, "`scoring.metrics`.*Did you mean `bertscore`"),
        ({"git": {"training": {"selection": "nlgg"}}}, "`training.selection`.*Did you mean `nlg`"),
    ],
)
def test_an_unknown_metric_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        check_design(load_config(settings))


def test_a_missing_extra_stops_only_the_workflow_that_needs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "radeval", None)
    config = load_config({"tables": {"mine": {"rows": ["cnn_hlstm"], "metrics": ["radgraph"]}}})

    def scoring(table):
        return [{"rule": "score", "wildcards": {"scored": table, "dataset": "demo"}}]

    _preflight(config, scoring("table4"), False, False)
    with pytest.raises(UserError, match="pip install 'radeval"):
        _preflight(config, scoring("mine"), False, False)


def test_a_metric_that_only_selects_is_checked_before_training():
    config = load_config(
        {"cmcl": {"training": {"selection": "mine"}}, "extensions": {"metrics": {"mine": "json:typo"}}}
    )
    (check,) = (each for each in all_checks(config) if each.name == "metric mine")
    with pytest.raises(UserError, match="Cannot load json:typo"):
        check.run()
    assert "train" in check.rules
