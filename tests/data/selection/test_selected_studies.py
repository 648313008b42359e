import numpy as np
import polars as pl
import pytest

from cxr_curriculum.data.inputs import Stacked
from cxr_curriculum.data.layouts.phantoms import Findings, draw_frontal
from cxr_curriculum.data.selection.examples import mixed
from cxr_curriculum.data.selection.overlap import overlapping_patients
from cxr_curriculum.data.selection.studies import selected
from cxr_curriculum.errors import UserError


def studies_of(count=120):
    """Patients come twice, and every sixth report has only an impression. The last 20 studies are held out."""
    number = pl.int_range(count)
    return pl.select(
        study_id=pl.format("s{}", number),
        patient_id=pl.format("p{}", number // 2),
        split=pl.when(number < count - 20)
        .then(pl.lit("train"))
        .otherwise(pl.Series(["val", "val", "test", "test"] * (count // 4))),
        findings=pl.when(number % 6 > 0).then(pl.format("s{}", number)),
        impression=pl.format("s{}", number),
        indication=pl.format("s{}", number),
        tags=pl.concat_list(pl.format("s{}", number)),
    )


def training(fraction=1, mismatch=0, seed=0, studies=None):
    return selected(studies_of() if studies is None else studies, "ours", fraction, mismatch, seed).filter(
        split="train"
    )


def test_subsets_are_whole_patients_nested_and_drawn_by_the_seed():
    tenth, half, other = (set(training(*given)["study_id"]) for given in ((0.1,), (0.5,), (0.5, 0, 1)))
    assert (len(tenth), len(half)) == (10, 50)
    assert tenth < half != other
    assert set(training(0.5)["patient_id"].value_counts()["count"]) == {2}
    assert set(training(0.5, studies=studies_of().reverse())["study_id"]) == half


@pytest.mark.parametrize("seed", range(4))
def test_whole_reports_are_swapped_within_the_subset_and_between_patients(seed):
    before, after = training(0.6, 0, seed), training(0.6, 0.4, seed)
    moved = after.filter(pl.col("study_id") != pl.col("report_of"))
    assert moved["findings"].count() == round(0.4 * before["findings"].count())
    assert after["study_id"].equals(before["study_id"])
    assert after["findings"].is_null().equals(before["findings"].is_null())
    assert sorted(after["report_of"]) == sorted(before["study_id"])
    for part in (after["impression"], after["indication"], after["tags"].list.first()):
        assert part.to_list() == after["report_of"].to_list()
    assert all(int(own[1:]) // 2 != int(other[1:]) // 2 for own, other in moved.select("study_id", "report_of").rows())


def test_validation_is_untouched_and_the_test_split_is_absent():
    studies = studies_of()
    rest = selected(studies, "ours", 0.2, 1, 0).filter(pl.col("split") != "train")
    assert rest.select(studies.columns).equals(studies.filter(split="val"))


def test_a_mismatch_that_swaps_nothing_is_refused():
    with pytest.raises(UserError, match="swaps none of the 100"):
        training(mismatch=0.001)


def mixture(shares):
    ids = [f"s{number}" for number in range(14)]
    studies = pl.DataFrame({"study_id": ids, "report_of": ids, "dataset": ["large"] * 10 + ["small"] * 4})
    return mixed(pl.DataFrame({"id": ids, "study_id": ids, "split": ["train"] * 13 + ["val"]}), studies, shares, 0)


def test_an_epoch_has_every_example_and_the_shares_of_the_mixture():
    examples = mixture({"large": 1 / 3, "small": 2 / 3})
    train = examples.filter(split="train")
    assert dict(train["dataset"].value_counts().rows()) == {"large": 10, "small": 20}
    assert sorted(train.filter(dataset="small")["copy_of"].value_counts()["count"]) == [6, 7, 7]
    assert examples["id"].is_unique().all()
    assert len(examples.filter(split="val")) == 1
    with pytest.raises(UserError, match="large has 10, small has 3"):
        mixture({"large": 0.001, "small": 0.999})


def test_stacked_arrays_read_as_their_concatenation():
    parts = [np.arange(12.0).reshape(4, 3), np.arange(12.0, 18).reshape(2, 3)]
    for rows in (5, slice(2, 100), np.array([[5, 0], [3, 4]]), []):
        assert np.array_equal(Stacked(parts)[rows], np.concatenate(parts)[rows])
    with pytest.raises(IndexError):
        Stacked(parts)[6]


def test_a_patient_whom_another_dataset_holds_out_is_found_by_id_or_by_image():
    rows = [
        ("a", "1", "train", 0),  # b tests on this id
        ("b", "1", "test", 1),
        ("a", "2", "val", 2),  # c tests on this picture
        ("c", "9", "test", 2),
        ("a", "3", "train", 3),  # c has this id, but is no export of the same kind
        ("c", "3", "test", 4),
    ]
    studies = pl.DataFrame(rows, ["dataset", "own_id", "split", "picture"], orient="row")
    studies = studies.with_columns(study_id=pl.format("{}:{}", "dataset", "own_id"))
    pixels = [
        (study, (255 * draw_frontal(Findings(), np.random.default_rng(picture))).astype(np.uint8))
        for study, picture in studies.select("study_id", "picture").rows()
    ]
    images, layouts = studies.select("study_id", image_id="study_id"), {"a": "folder", "b": "folder", "c": "iu_xray"}
    assert overlapping_patients(studies, images, pixels, layouts).rows() == [
        ("a", "1", "the same patient id is in the test split of b"),
        ("a", "2", "the same image is in the test split of c"),
    ]
