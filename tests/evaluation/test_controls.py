import json

import numpy as np
import pytest

from cxr_curriculum.evaluation.controls import constant_report, nearest
from cxr_curriculum.evaluation.selection import validation_scores


def test_the_constant_report_is_the_common_one_that_is_best_on_validation():
    common = [f"The {letter} lung is clear today." for letter in "abcdefghijklmnopqrstuvwxy"]
    rare = "The z lung is clear today."
    assert constant_report([rare, *common, *common, common[0]], [rare, rare, common[7]], "bleu4") == common[7]
    spelt_three_ways = [rare, rare.upper(), rare.lower()]
    assert constant_report([*common, *common, *spelt_three_ways], [rare], "bleu4") == rare


def test_the_constant_report_of_iu_xray(shared_data):
    splits = json.loads((shared_data / "iu_xray/annotation.json").read_text())
    train, val, test = ([study["report"] for study in splits[split]] for split in ("train", "val", "test"))
    scores = validation_scores(test, [constant_report(train, val, "bleu4")] * len(test), "bleu4")
    assert (scores["bleu1"], scores["bleu4"]) == pytest.approx((0.507, 0.160), abs=2e-3)


@pytest.mark.parametrize("block", [3, 100])
def test_nearest_is_by_cosine_whatever_the_block(block):
    rng = np.random.default_rng(0)
    embeddings = (rng.normal(size=(30, 8)) * rng.uniform(0.1, 10, size=(30, 1))).astype(np.float32)
    queries, candidates = np.split(rng.permutation(30), [10])
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    expected = (unit[queries] @ unit[candidates].T).argmax(axis=1)
    assert nearest(embeddings, queries, candidates, block).tolist() == expected.tolist()
