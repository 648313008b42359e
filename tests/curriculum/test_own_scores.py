"""What a user's difficulty score is given, and what it may give back."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.curriculum.difficulty import checked_scores, swapped
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_table
from tests.building import WORK, Builder, write_dataset

CODE = """
import numpy as np

def brightness(examples, **arrays):
    (array,) = arrays.values()
    return [np.asarray(array[rows], float).mean() for rows in examples["images"].to_list()]

def beside_all_rows(examples, pooled):
    return len(pooled) + pooled.mean(0)[0] + np.arange(len(examples))

def flat(examples):
    return [3] * len(examples)
"""
TRAINING = [0, 2, 4, 5, 6, 8, 11]


@pytest.fixture
def pixels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("own_scores.py").write_text(CODE)
    yield write_dataset(["train" if number in TRAINING else ("test", "val")[number > 7] for number in range(12)])
    sys.modules.pop("own_scores", None)


def scored(**score):
    builder = Builder(extensions={"difficulties": {"mine": score}})
    return read_table(builder.make(WORK / "difficulty/mine.parquet"))["score"].to_numpy()


@pytest.mark.parametrize("need", ["pooled", "regions", "probabilities", "pixels"])
def test_the_column_images_still_finds_an_examples_rows(pixels, need):
    array = pixels if need == "pixels" else np.load(WORK / f"encoder/{need.replace('pooled', 'embeddings')}.npy")
    expected = array.astype(float).reshape(12, -1).mean(1)[TRAINING]
    assert scored(path="own_scores:brightness", needs=[need]) == pytest.approx(expected)


def test_an_array_holds_the_training_rows_alone(pixels):
    training = np.load(WORK / "encoder/embeddings.npy").reshape(12, 2, -1)[TRAINING]
    assert scored(path="own_scores:beside_all_rows", needs=["pooled"])[0] == pytest.approx(14 + training[..., 0].mean())


@pytest.mark.parametrize("score", [{"path": "own_scores:flat"}, {"file": "flat.csv"}])
def test_a_score_that_orders_nothing_is_refused_but_for_d0(pixels, score):
    Path("flat.csv").write_text("id,score\n" + "".join(f"s{number},3\n" for number in TRAINING))
    with pytest.raises(UserError, match="all 7 training examples the same difficulty, 3"):
        scored(**score)
    assert set(read_table(Builder().make(WORK / "difficulty/d0.parquet"))["score"]) == {0}


def test_the_score_swapped_puts_mismatched_pairs_last_and_needs_some():
    examples = pl.DataFrame({"mismatched": [False, True, False]})
    assert checked_scores(swapped(examples), 3, "swapped").tolist() == [0, 1, 0]
    for clean in (examples[:1], examples.drop("mismatched")):
        with pytest.raises(UserError, match=r"Set `data\.mismatch`"):
            swapped(clean)
