"""The registry, and each further metric against its reference implementation."""

import json
import sys
from types import ModuleType
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from pycocoevalcap.cider.cider import Cider

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation import radeval_adapter, radeval_worker
from cxr_curriculum.evaluation.cider import cider
from cxr_curriculum.evaluation.metrics import METRICS, chosen, registered, scorers, selection
from cxr_curriculum.evaluation.overlap.bleu import BLEU_COUNTS, bleu_counts
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.evaluation.selection import report_scores, validation_scores
from cxr_curriculum.evaluation.settings import OwnMetric, Scorer, ScoringSettings, selection_modules
from cxr_curriculum.evaluation.strata import by_reference_length
from cxr_curriculum.evaluation.tally import tally
from tests.evaluation.made_up import RULES, findings, scored, written

SETTINGS = ScoringSettings(resamples=100)
RNG = np.random.default_rng(0)
FOUND = findings(12, RNG)
REFERENCES, PREDICTIONS = written(FOUND), written(FOUND, 0.3, RNG)


def scorer(name, **settings):
    return scorers(chosen([name], "metrics"), ScoringSettings(**settings))[0]


def texts(shortest):
    return st.lists(st.sampled_from("abcd"), min_size=shortest, max_size=12).map(" ".join)


def coco_cider(references, predictions):
    return Cider().compute_score(*({at: [text] for at, text in enumerate(side)} for side in (references, predictions)))


@given(st.lists(st.tuples(texts(1), texts(0)), min_size=1, max_size=6))
def test_cider_equals_pycocoevalcaps(pairs):
    sides = list(zip(*pairs, strict=True))
    assert cider(*sides) == pytest.approx(coco_cider(*sides)[1], abs=1e-9)


@given(st.lists(st.tuples(texts(0), texts(0)), min_size=1, max_size=6))
def test_bleus_counts_of_many_reports_equal_those_of_each(pairs):
    with patch("cxr_curriculum.evaluation.report_counts.BLOCK_PAIRS", 4):
        counts = report_counts(*zip(*pairs, strict=True), "verbatim", False).select(BLEU_COUNTS)
    assert counts.rows() == [bleu_counts(*(tuple(text.split()) for text in pair)) for pair in pairs]


def test_cider_of_real_predictions(shared_data):
    files = (
        json.loads((shared_data / f"scored/beam3_{side}.json").read_text()) for side in ("references", "predictions")
    )
    references, predictions = ([texts[0] for _, texts in sorted(file.items())] for file in files)
    assert cider(references, predictions) == pytest.approx(coco_cider(references, predictions)[1], abs=1e-9)


def test_each_run_weighs_words_by_its_own_references_and_has_length_strata():
    references, predictions = [*REFERENCES, *REFERENCES[:5]], [*PREDICTIONS, *PREDICTIONS[:5]]
    shouted = [text.upper() for text in predictions]
    counts = report_counts(references, shouted, "r2gen", False, metrics=[scorer("cider")], runs=[12, 5])
    expected = [*coco_cider(REFERENCES, PREDICTIONS)[1], *coco_cider(REFERENCES[:5], PREDICTIONS[:5])[1]]
    assert counts["metric_cider"].to_list() == pytest.approx(expected)
    scores = scored(REFERENCES, PREDICTIONS).with_columns(counts["metric_cider"][:12])
    strata = by_reference_length(scores, SETTINGS, edges=[28])
    assert strata.height == 2 and (strata["cider_low"] < strata["cider_high"]).all()
    assert np.average(strata["cider"], weights=strata["n"]) == pytest.approx(np.mean(expected[:12]))


@given(st.lists(st.tuples(texts(1), texts(1)), min_size=1, max_size=3))
def test_rexranks_bleu_is_the_mean_of_smoothed_sentence_bleu(pairs):
    """fast-bleu, which the leaderboard calls, is NLTK's sentence BLEU in C++."""
    smooth = SmoothingFunction().method1
    expected = [sentence_bleu([wanted.split()], got.split(), (0.5, 0.5), smooth) for wanted, got in pairs]
    counts = report_counts(*zip(*pairs, strict=True), "rexrank", False)
    assert tally(counts, "rexrank").overall()["bleu2"] == pytest.approx(np.mean(expected))


def test_rexranks_tokens_part_at_spaces_and_before_full_stops_alone():
    counts = report_counts(["Findings: A 1.5 cm mass, left."], ["findings: a 1 .5\ncm mass, LEFT  ."], "rexrank", False)
    assert counts.select("reference_length", "prediction_length", "matched_1grams").row(0) == (8, 7, 6)


@pytest.mark.parametrize("answer", [0.5, [0.5], [0.5, float("nan")], [0.5, None], {"f1": 0.5}])
def test_a_metric_must_give_one_number_for_each_report(monkeypatch, answer):
    monkeypatch.setattr(json, "metric", lambda *_: answer, raising=False)
    with pytest.raises(UserError, match=r"`mine` \(json:metric\) gave .* for 2 reports"):
        report_scores(Scorer(name="mine", path="json:metric"), ["a", "b"], ["a", "c"])


@pytest.mark.parametrize("name", ["cider", "seeds", "mine_low"])
def test_an_own_metric_cannot_take_a_columns_name(name):
    with pytest.raises(UserError, match="is taken"):
        registered({name: OwnMetric(path="a:b")})


@pytest.mark.parametrize("name", ["bleu2", "rouge_l", "cider", "f1_abnormal"])
def test_a_checkpoint_can_be_chosen_on_any_metric(name):
    counts = report_counts(REFERENCES, PREDICTIONS, "r2gen", False, metrics=[scorer("cider")])
    table = tally(scored(REFERENCES, PREDICTIONS, protocol="r2gen").with_columns(counts["metric_cider"]), "r2gen")
    scores = validation_scores(REFERENCES, PREDICTIONS, selection(name, "selection", SETTINGS, RULES))
    assert (scores["score"], scores["bleu4"]) == pytest.approx((table.overall()[name], table.overall()["bleu4"]))


def test_selection_negates_a_metric_where_lower_is_better(monkeypatch):
    monkeypatch.setattr(json, "metric", lambda _, predictions: map(len, predictions), raising=False)
    own = {"letters": OwnMetric(path="json:metric", higher_is_better=False)}
    chooser = selection("letters", "selection", SETTINGS, RULES, own)
    scores = validation_scores(["a", "b"], ["ab", "abcd"], chooser)
    assert (scores["score"], scores["letters"], selection_modules(chooser)) == (-3, 3, ["json"])


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted({*" ".join(REFERENCES + PREDICTIONS).split()})]
    tokeniser = BertTokenizer({word: number for number, word in enumerate(words)}, model_max_length=64)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    network = BertModel(BertConfig(vocab_size=len(words), initializer_range=0.3, **sizes)).eval()
    tokeniser.save_pretrained(folder)
    network.save_pretrained(folder)
    return str(folder), tokeniser, network


def test_bertscore_follows_its_definition(tiny_bert, monkeypatch):
    from cxr_curriculum.evaluation import bertscore

    folder, tokeniser, network = tiny_bert

    def vectors(text):
        states = network(**tokeniser(text, return_tensors="pt"), output_hidden_states=True).hidden_states[2][0]
        return states / states.norm(dim=1, keepdim=True)

    def f1(reference, prediction):
        cosines = vectors(reference) @ vectors(prediction).T
        recall, precision = cosines.amax(1)[1:-1].mean().item(), cosines.amax(0)[1:-1].mean().item()
        return 2 * recall * precision / (recall + precision)

    monkeypatch.setattr(bertscore, "PAIRS_AT_ONCE", 5)
    ours = scorer("bertscore", bertscore={"model": folder, "layer": 2, "baseline": 0.2})
    METRICS["bertscore"].check(ScoringSettings(bertscore={"model": folder}))
    expected = np.array([*map(f1, REFERENCES, PREDICTIONS), 0])
    scores = report_scores(ours, [*REFERENCES, REFERENCES[0]], [*PREDICTIONS, " "])
    assert scores == pytest.approx((expected - 0.2) / 0.8, abs=1e-5)
    assert ours.variant.endswith("layer 2, rescaled from 0.2000")


@pytest.mark.parametrize("idf", [False, True])
def test_bertscore_equals_the_bert_score_package(tiny_bert, idf):
    package = pytest.importorskip("bert_score")
    theirs = package.score(PREDICTIONS, REFERENCES, model_type=tiny_bert[0], num_layers=2, idf=idf, nthreads=0)[2]
    ours = scorer("bertscore", bertscore={"model": tiny_bert[0], "layer": 2, "idf": idf})
    assert report_scores(ours, REFERENCES, PREDICTIONS) == pytest.approx(theirs.numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"), [({"model": "our/bert"}, "no usual layer"), ({"layer": 3, "rescale": True}, "no baseline")]
)
def test_bertscore_guesses_no_layer_or_baseline(settings, message):
    with pytest.raises(UserError, match=message):
        scorer("bertscore", bertscore=settings)


def test_a_missing_radeval_is_told_with_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "radeval", None)
    with pytest.raises(UserError, match=r"RadGraph-F1 needs the extra .* pip install 'radeval"):
        METRICS["radgraph"].check(SETTINGS)


class Weights:
    """Stands for the networks under RadEval. A report scores its prediction's length less its reference's."""

    def __init__(self, *_, **__):
        pass

    @staticmethod
    def of(references, predictions):
        return np.array([len(got) - len(wanted) for wanted, got in zip(references, predictions, strict=True)], float)


def networks():
    """For each of RadEval's modules that loads weights: what it defines, with that definition's signature."""

    def network(**methods):
        return type("Network", (Weights,), methods)

    of = Weights.of
    return {
        "radgraph": {
            "F1RadGraph": network(__call__=lambda _, refs, hyps: (0, [of(refs, hyps) + n for n in (-1, 0, 1)]))
        },
        "radgraph_radcliq.radgraph_radcliq": {
            "RadGraphRadCliQ": network(__call__=lambda _, hyps, refs, on_sample_done: (0, of(refs, hyps)))
        },
        "RadCliQv1.radcliq": {"CompositeMetric": network(predict=lambda _, refs, hyps: (0, of(refs, hyps)))},
        "RaTEScore.scorer": {
            "RaTEScore": network(
                compute_score=lambda _, candidate_list, reference_list, on_sample_done: (
                    of(reference_list, candidate_list),
                    [],
                    [],
                )
            )
        },
        "green_score.green": {"GREEN": network(__call__=lambda _, refs, hyps: (0, 0, of(refs, hyps), None))},
        "f1temporal.f1temporal": {
            "F1Temporal": lambda predictions, references, on_sample_done: {
                "f1": 0,
                "sample_scores": of(references, predictions),
            }
        },
    }


@pytest.mark.parametrize("name", [name for name, metric in METRICS.items() if "radeval" in (metric.path or "")])
def test_the_adapter_drives_radevals_own_code_down_to_its_networks(name, monkeypatch):
    pytest.importorskip("radeval")
    monkeypatch.setattr(radeval_adapter, "_evaluate", lambda *asked: radeval_worker.answer(*asked[:2])["scores"])
    for module, names in networks().items():
        monkeypatch.setitem(sys.modules, f"radeval.metrics.{module}", Mock(**names))
    for module in ("stanza", "radeval.metrics.RaTEScore.score"):
        monkeypatch.setitem(sys.modules, module, ModuleType(module) if "." in module else Mock())
    shift = {"radgraph_simple": -1, "radgraph_complete": 1}.get(name, 0)
    scores = report_scores(scorer(name), ["a", "b", "c"], ["abcd", "", "abc"])
    assert scores.tolist() == [3 + shift, -1 if name == "radcliq" else 0, 2 + shift]
