"""BLEU, ROUGE-L and NLTK's METEOR against worked values and the libraries that define them."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.rouge.rouge import Rouge, my_lcs
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU

from cxr_curriculum.evaluation.overlap.rouge import rouge_l
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.evaluation.requirements import find_wordnet, has_wordnet
from cxr_curriculum.evaluation.selection import validation_scores
from cxr_curriculum.evaluation.tally import tally
from tests.evaluation.made_up import PREDICTION, REFERENCE, findings, written

BLEUS = ["bleu1", "bleu2", "bleu3", "bleu4"]
needs_wordnet = pytest.mark.skipif(not has_wordnet(), reason="needs WordNet")
words = st.lists(st.sampled_from(["a", "b", "ab", "lung", "肺"]), max_size=80)


def metrics(references, predictions, protocol="verbatim"):
    return tally(report_counts(references, predictions, protocol, meteor=False), protocol).overall()


@pytest.fixture
def reports():
    rng = np.random.default_rng(0)
    found = findings(40, rng)
    return written(found), ["", "clear", *written(found[2:], 0.3, rng)]


@given(words, words)
def test_rouge_l_equals_that_of_the_plain_table(first, second):
    assert rouge_l(first, second) == pytest.approx(2 * my_lcs(first, second) / (len(first + second) or 1))


def test_verbatim_equals_pycocoevalcap(reports):
    references, predictions = ({key: [text] for key, text in enumerate(side)} for side in reports)
    ours = metrics(*reports)
    assert [ours[name] for name in BLEUS] == pytest.approx(Bleu(4).compute_score(references, predictions, verbose=0)[0])
    assert ours["rouge_l"] == pytest.approx(Rouge().compute_score(references, predictions)[0])


def test_gitcxr_equals_sacrebleu_and_rouge_score(reports):
    references, predictions = ([text.replace(" .", ", _ cm a/b.") for text in side] for side in reports)
    ours = metrics(references, predictions, "gitcxr")
    for order, name in enumerate(BLEUS, start=1):
        theirs = BLEU(smooth_method="none", max_ngram_order=order).corpus_score(predictions, [references])
        assert ours[name] == pytest.approx(theirs.score / 100)
    rouges = [RougeScorer(["rougeL"]).score(*pair)["rougeL"] for pair in zip(references, predictions, strict=True)]
    assert ours["rouge_l"] == pytest.approx(np.mean([rouge.fmeasure for rouge in rouges]))


def test_gitcxr_bleu_is_unsmoothed():
    assert metrics(["a b c d e"], ["a b c e d"], "gitcxr")["bleu4"] == 0


def test_r2gen_counts_lower_case_words_and_full_stops():
    ours = metrics(["The lungs are CLEAR. No pleural effusion"], ["the lungs, are clear"], "r2gen")
    assert (ours["bleu4"], ours["rouge_l"]) == pytest.approx((0.44933, 0.67929), abs=5e-6)


@pytest.mark.parametrize("protocol", ["r2gen", "verbatim", "gitcxr"])
def test_references_are_not_truncated(protocol):
    distinct = [f"w{first}{second}" for first in "abcdefghijkl" for second in "abcdefghij"]
    expected = 0.374 if protocol == "r2gen" else 0.368  # r2gen adds a full stop to each side
    assert metrics([" ".join(distinct)], [" ".join(distinct[:60])], protocol)["bleu1"] == pytest.approx(
        expected, abs=5e-4
    )


@pytest.mark.parametrize("protocol", ["r2gen", "verbatim", "gitcxr"])
def test_odd_spaces_and_a_trailing_nul_change_nothing(protocol):
    odd = metrics([REFERENCE.replace(" ", "\xa0") + "\0"], [PREDICTION.replace(" ", "\u2028")], protocol)
    assert odd == pytest.approx(metrics([REFERENCE], [PREDICTION], protocol), nan_ok=True)


def test_an_empty_prediction_scores_zero_and_counts():
    ours = metrics([REFERENCE] * 2, [REFERENCE, ""])
    assert (ours["rouge_l"], ours["bleu1"]) == pytest.approx((0.5, np.exp(-1)))


def test_scores_without_the_markers_are_those_of_the_bare_text():
    marked = metrics([f"impression : findings : {REFERENCE}"], [f"impression: findings: {PREDICTION}"], "gitcxr")
    bare = metrics([REFERENCE], [PREDICTION], "gitcxr")
    assert marked["bleu4"] == pytest.approx(np.exp(1 - 13 / 9))
    assert all(marked[f"{name}_unmarked"] == bare[name] for name in [*BLEUS, "rouge_l"])


def test_reference_figures_of_published_predictions(shared_data):
    references, predictions = (
        json.loads((shared_data / f"scored/beam3_{side}.json").read_text()) for side in ("references", "predictions")
    )
    ours = metrics([references[key][0] for key in references], [predictions[key][0] for key in references])
    expected = [0.370638, 0.230764, 0.156179, 0.111095, 0.317160]
    assert [ours[name] for name in [*BLEUS, "rouge_l"]] == pytest.approx(expected, abs=5e-7)


def test_selection_uses_the_tables_own_metrics(reports):
    assert validation_scores(*reports, "bleu4")["score"] == pytest.approx(metrics(*reports, "r2gen")["bleu4"])
    ours = metrics(*reports, "gitcxr")
    expected = ours["rouge_l"] / 4 + sum(ours[name] for name in BLEUS) / 8
    assert validation_scores(*reports, "nlg_without_meteor")["score"] == pytest.approx(expected)


@needs_wordnet
def test_nltk_meteor_and_selection_with_it():
    scores = validation_scores([REFERENCE], [PREDICTION], "nlg")
    assert scores["meteor_nltk"] == pytest.approx(0.56279, abs=5e-6)
    assert scores["score"] == pytest.approx(0.56279 / 4 + (8 / 11) / 4 + 0.44933 / 2, abs=5e-6)


@needs_wordnet
def test_nltk_meteor_matches_synonyms_and_parts_full_stops_from_words():
    from cxr_curriculum.evaluation.overlap.meteor_nltk import nltk_meteor

    assert nltk_meteor("a car. a lung.", "a auto .\na lungs .") == pytest.approx(1 - 0.5 / 6**3)
    assert nltk_meteor(REFERENCE, "") == 0


def test_wordnet_is_read_from_an_archive_as_nltk_downloads_it(tmp_path, monkeypatch):
    from cxr_curriculum.evaluation.overlap.meteor_nltk import read_wordnet

    (tmp_path / "corpora").mkdir()
    nouns = {
        "index.noun": "lung n 1 0 1 0 00000000\n",
        "data.noun": "00000000 08 n 02 lung 0 bellows 0 000 | an organ\n",
    }
    with zipfile.ZipFile(tmp_path / "corpora/wordnet.zip", "w") as archive:
        for part in ("noun", "verb", "adj", "adv"):
            for name in (f"index.{part}", f"data.{part}", f"{part}.exc"):
                archive.writestr(f"wordnet/{name}", nouns.get(name, ""))
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    assert read_wordnet(find_wordnet()).synsets("lungs")[0].lemma_names() == ["lung", "bellows"]
