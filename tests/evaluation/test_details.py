import numpy as np
import polars as pl
import pytest

from cxr_curriculum.evaluation.details import report_accuracy
from cxr_curriculum.evaluation.score_pairs import ScoreOptions, compare_pairs, counted_metric, score_pairs
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings

REFERENCES = ["Large right effusion.", "Small left effusion. Right pneumothorax.", "Left effusion.", "Clear lungs."]
PREDICTIONS = ["Large left effusion.", "Moderate left effusion. Right pneumothorax.", "Effusion.", "Left effusion."]
VAGUE = ["There is an effusion."] * 4
OPTIONS = ScoreOptions(labeller=LabellerSettings(name="rules"), meteor=False, settings=ScoringSettings(resamples=100))


def pairs(predictions, times=1):
    table = pl.DataFrame({"reference": REFERENCES * times, "prediction": predictions * times})
    return table.with_columns(patient_id=pl.int_range(pl.len()))


def test_a_report_has_a_number_only_where_both_texts_state_one():
    np.testing.assert_equal(report_accuracy(REFERENCES, PREDICTIONS, "side_accuracy"), [0, 1, np.nan, np.nan])
    np.testing.assert_equal(report_accuracy(REFERENCES, PREDICTIONS, "severity_accuracy"), [1, 0, np.nan, np.nan])


def test_a_set_pools_its_findings_and_gives_their_count():
    scores = score_pairs(pairs(PREDICTIONS, 10), OPTIONS)
    assert (scores["side_accuracy"], scores["n_side"]) == (pytest.approx(2 / 3), 30)
    assert (scores["severity_accuracy"], scores["n_severity"]) == (0.5, 20)
    assert scores["side_accuracy_low"] < 2 / 3 < scores["side_accuracy_high"] and "n_side_low" not in scores


def test_a_system_that_names_no_side_has_no_score_and_is_never_chosen_for_it():
    scores = score_pairs(pairs(VAGUE), OPTIONS)
    assert (scores["side_accuracy"], scores["n_side"]) == (None, 0)
    assert "side_accuracy" not in compare_pairs([pairs(PREDICTIONS)], [pairs(VAGUE)], OPTIONS)[0]
    assert counted_metric(REFERENCES, VAGUE, "side_accuracy", "r2gen", {"name": "rules"}) == 0


def test_a_comparison_says_how_many_findings_each_side_rests_on():
    side = compare_pairs([pairs(PREDICTIONS)], [pairs(REFERENCES)], OPTIONS)[0]["side_accuracy"]
    assert (side["b"], side["variant"]) == (1, "over 3 findings in A and 4 in B")
