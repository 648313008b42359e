"""Each reward against the tables' own figure for that one report."""

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.data.text.words import r2gen_tokens
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.cider import cider
from cxr_curriculum.evaluation.score_pairs import ScoreOptions, _scores
from cxr_curriculum.evaluation.tally import tally
from cxr_curriculum.labelling import rules
from cxr_curriculum.training.rewards import findings
from tests.training.rewards import toy_rewards
from tests.training.rewards.toy_rewards import RULES, rewards

TEXTS = [
    "The heart is enlarged. Small left effusion. No pneumothorax.",
    "the heart is enlarged . large right effusion . the heart is enlarged .",
    "findings : the lungs are clear, no effusion. impression : normal",
    "Possible pneumonia at T12. A tube is present.",
    "dr . smith saw no pneumothorax .",
    "",
]


@pytest.mark.parametrize("uncertain", ["negative", "positive"])
def test_rewards_are_the_tables_metrics_of_single_reports(uncertain):
    references = TEXTS[:-1]
    pairs = pl.DataFrame(
        [(each, text) for each in references for text in TEXTS], ["reference", "prediction"], orient="row"
    )
    (scores,) = _scores([pairs], ScoreOptions(labeller=RULES, meteor=False))
    counted = tally(scores, "rexrank", uncertain)  # whose BLEU is each report's own
    expected = counted.metrics(counted.counts)
    names = "bleu1 bleu2 bleu3 bleu4 rouge_l f1_example f1_micro f1_micro5 f1_abnormal side_accuracy severity_accuracy"
    own = rewards(names, references, uncertain=uncertain)
    for name, found in zip(own.names, own(references, [TEXTS] * len(references)), strict=True):
        assert found.ravel() == pytest.approx(expected[name], nan_ok=True), name
        assert np.nanmin(found) == 0 < np.nanmax(found), name


def test_cider_takes_rarity_from_the_training_split_whatever_the_batch():
    references, predictions = TEXTS[:-1], [TEXTS[1], TEXTS[0], *TEXTS[2:4], ""]
    expected = cider(*([" ".join(r2gen_tokens(text)) for text in side] for side in (references, predictions)))
    own = rewards("cider", references)
    alone = [own([each], [[text]]).item() for each, text in zip(references, predictions, strict=True)]
    assert alone == pytest.approx(expected)


def test_the_rewards_for_length_and_against_repetition():
    reports = ["a b c .", "a b c . a b c .", "a .", ""]
    length, repetition = rewards("length_match no_repetition", TEXTS)(["X y z."], [reports])[:, 0]
    assert length.tolist() == [1, 0.5, 0.5, 0]
    assert repetition.tolist() == [1, 4 / 6, 1, 1]


def test_each_distinct_text_is_scored_once(monkeypatch):
    labelled, label = [], rules.label_report
    monkeypatch.setattr(rules, "label_report", lambda text: labelled.append(text) or label(text))
    monkeypatch.setattr(toy_rewards, "asked", [])
    findings._labeller.cache_clear()
    own = rewards("right_side f1_example f1_abnormal", TEXTS)
    for _ in range(2):
        own(["left", "right", "left"], [["a", "a"], ["a", "b"], ["a", "left"]])
    assert toy_rewards.asked == [("left", "a"), ("right", "a"), ("right", "b"), ("left", "left")]
    assert sorted(labelled) == ["a", "b", "left", "right"]


def test_an_f1_of_foreign_reports_is_refused():
    with pytest.raises(UserError, match="reads English only"):
        rewards("f1_example", ["Kein Pleuraerguss und kein Infiltrat. Das Herz ist nicht vergrößert."])
