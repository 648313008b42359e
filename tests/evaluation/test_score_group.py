import polars as pl
import pytest

from cxr_curriculum.evaluation import report_counts
from cxr_curriculum.evaluation.cider import cider
from cxr_curriculum.evaluation.groups import Group, References, Run
from cxr_curriculum.evaluation.metrics import chosen, scorers
from cxr_curriculum.evaluation.reading.report_text import labels_of
from cxr_curriculum.evaluation.score_group import score_group
from cxr_curriculum.evaluation.settings import ScoringSettings, ShortenedReferences
from cxr_curriculum.labelling.labeller import label_texts
from cxr_curriculum.storage import write_table
from tests.evaluation.made_up import RULES

REFERENCES = ["Mild edema. No effusion.", "Marked cardiomegaly."]
WRITTEN = ["mild edema .", "unk cardiomegaly ."]


@pytest.fixture
def score(tmp_path):
    """Scores two seeds that wrote the same reports, the second in another order."""
    texts = REFERENCES + WRITTEN
    labels = pl.DataFrame({"text": texts}).hstack(label_texts(texts, RULES))
    test = pl.DataFrame({"id": ["a", "b"], "study_id": "s", "patient_id": "p", "reference": REFERENCES})
    run = test.with_columns(prediction=pl.Series(WRITTEN))
    train = pl.DataFrame({"reference": ["Mild edema, marked cardiomegaly.", "Mild edema and cardiomegaly."]})
    for name, table in {"labels": labels, "test": test, "train": train, "0": run, "1": run.reverse()}.items():
        write_table(table, tmp_path / name)
    runs = [Run("model", seed, "cmcl", tmp_path / str(seed)) for seed in (0, 1)]
    references = {"cmcl": References(tmp_path / "test", tmp_path / "labels")}
    return lambda shortened=None, metrics=(): score_group(
        Group("r2gen", runs, references, False, shortened, tmp_path / "train", metrics), labels
    )


def test_one_row_for_each_run_and_example_with_lengths_and_labels(score):
    scores = score()
    assert scores.select("seed", "id", "reference_length", "prediction_length").rows() == [
        (seed, *row) for seed in (0, 1) for row in [("a", 6, 3), ("b", 3, 3)]
    ]
    assert scores["prediction_labels"].struct.field("Edema").to_list() == [1, None, 1, None]
    assert scores["reference_labels"].struct.field("Pleural Effusion").to_list() == [0, None, 0, None]
    assert scores["protocol"][0] == "r2gen" and not {"reference", "prediction"} & set(scores.columns)


def test_image_gain_is_joined_by_id_where_losses_lie_beside_the_predictions(score, tmp_path):
    assert score()["image_gain"].to_list() == [None] * 4
    losses = pl.DataFrame({"id": ["b", "a"], "own_images": [1.0, 2.0], "other_images": [4.0, 2.5]})
    write_table(losses, tmp_path / "losses.parquet")
    assert score()["image_gain"].to_list() == [0.5, 3.0] * 2


def test_further_metrics_are_stored_for_each_report(score):
    scores = score(metrics=scorers(chosen(["cider"], "metrics"), ScoringSettings()))
    expected = cider(["mild edema . no effusion .", "marked cardiomegaly ."], WRITTEN).tolist()
    assert scores["metric_cider"].to_list() == pytest.approx(expected * 2) and min(expected) > 0


def test_an_empty_prediction_has_no_labels():
    texts = ["", "The lungs are clear."]
    labels = labels_of(pl.Series(texts), pl.DataFrame({"text": texts}).hstack(label_texts(texts, RULES)))
    assert labels.struct.field("No Finding").to_list() == [None, 1]


def test_each_distinct_pair_is_scored_once(score, monkeypatch):
    pairs = []
    monkeypatch.setattr(report_counts, "rouge_l", lambda *pair, beta: pairs.append(pair) or 0.0)
    assert score().height == 4 and len(pairs) == 2


def test_r2gens_own_references_are_cut_and_masked(score):
    scores = score(ShortenedReferences(max_tokens=3, min_word_count=2))
    assert scores["rouge_l"].to_list() == [1] * 4
    assert scores["protocol"][0] == "r2gen-cut3-mask2"
