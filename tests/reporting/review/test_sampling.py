import polars as pl
import pytest
from pydantic import ValidationError

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.pages.review.sampling import draw_sample
from cxr_curriculum.reporting.pages.review.settings import ReviewSettings
from tests.reporting.review.made_up import examples

TEST = examples(590)


def draw(test=TEST, raters=("ann", "bo"), studies=100, overlap=0, seed=0):
    return draw_sample(test, raters, ("cnn_hlstm", "co_attention"), studies, overlap, seed)


def test_samples_are_disjoint_and_balanced_by_model_and_side():
    sample = draw()
    assert sample["study_id"].n_unique() == len(sample) == 200
    assert sample.group_by("rater", "model", "cmcl_side").len()["len"].to_list() == [25] * 8


@pytest.mark.parametrize("column", ["cmcl_side", "model"])
def test_a_screen_does_not_foretell_the_next(column):
    values = draw(studies=290)[column]
    assert 0.4 < (values == values.shift()).mean() < 0.6


def test_the_seed_decides_the_sample_and_the_order_of_rows_does_not():
    assert draw(TEST.reverse()).equals(draw())
    assert len(set(draw(seed=1)["study_id"]) & set(draw()["study_id"])) < 100


def test_another_rater_changes_nobody_elses_page():
    assert draw(raters=("ann", "bo", "cy"), overlap=7).head(200).equals(draw(overlap=7))


def test_shared_studies_compare_the_same_model():
    studies = draw(overlap=15).group_by("study_id").agg(pl.len(), pl.col("model").n_unique())
    assert sorted(studies["len"]) == [1] * 170 + [2] * 15
    assert studies["model"].max() == 1


def test_a_study_with_an_example_for_each_image_comes_once():
    test = pl.concat([examples(10), examples(10).with_columns(pl.col("id") + "-lateral")])
    assert draw(test, studies=5)["study_id"].n_unique() == 10


def test_too_small_a_test_split_is_refused_with_remedies_that_work():
    with pytest.raises(UserError, match=r"has 151 studies.* need 200.* at most 75.* at least 49"):
        draw(examples(151))
    assert draw(examples(151), studies=75)["study_id"].n_unique() == 150
    assert draw(examples(151), overlap=49)["study_id"].n_unique() == 151
    with pytest.raises(UserError, match=r"at most 64\.$"):
        draw(examples(64), raters=("ann",))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"folder": "results/ratings"}, "outside results/"),
        ({"raters": ["ann", "ann"]}, "each name once"),
        ({"raters": ["Dr/Ann"]}, "pattern"),
        ({"studies": 10, "overlap": 11}, "cannot exceed"),
        ({"studies": 1}, "at least the number"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(ValidationError, match=message):
        ReviewSettings(**values)
