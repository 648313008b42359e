import csv
import json
import os
from pathlib import Path

import pytest
import torch

from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling import chexbert
from cxr_curriculum.labelling.labeller import label_texts
from cxr_curriculum.labelling.requirements import check_labeller, labeller_identity
from cxr_curriculum.labelling.settings import LabellerSettings
from tests.labelling.tiny_chexbert import TinyChexbert

PIECES = {
    "No\n  EDEMA.": ["no", "edema", "."],
    "": [],
    "Small effusions. Heart normal. Lungs clear.": [
        *("small", "effusion", "##s", ".", "heart", "normal", ".", "lungs", "clear", "."),
    ],
    "Tube": ["tube"],
    "the édema": ["[UNK]", "edema"],
}
TEXTS = list(PIECES)


@pytest.fixture
def tiny(tmp_path):
    return TinyChexbert(tmp_path)


def assert_right_labels(tiny, **changes):
    expected = [tiny.expected(pieces) for pieces in PIECES.values()]
    assert len(set(expected)) == len(expected)
    assert label_texts(TEXTS, tiny.settings(**changes)).rows() == expected


@pytest.mark.parametrize("batch_size", [1, 2, 64])
def test_batches_agree_with_one_text_at_a_time(tiny, batch_size):
    assert_right_labels(tiny, batch_size=batch_size)


def test_batches_hold_texts_of_like_length(tiny, monkeypatch):
    shapes = []
    forward = chexbert.Chexbert.forward
    monkeypatch.setattr(
        chexbert.Chexbert,
        "forward",
        lambda self, tokens, mask: shapes.append(tokens.shape) or forward(self, tokens, mask),
    )
    label_texts(TEXTS * 3, tiny.settings(batch_size=2))
    assert shapes == [(2, 12), (2, 4), (1, 2)]


def test_classes_mean_blank_positive_negative_uncertain(tiny):
    for head in range(14):
        bias = tiny.weights[f"module.linear_heads.{head}.bias"]
        bias[head % len(bias)] = 1000
    tiny.save()
    labels = label_texts(["Edema."], tiny.settings())
    assert labels.columns == list(OBSERVATIONS)
    assert labels.row(0) == (None, 1, 0, -1) * 3 + (None, 1)


def test_a_long_text_is_read_whole_in_parts_that_end_at_a_stop(tiny):
    first, second = ["edema"] * 500 + ["."], ["small", "tube"] * 20
    parts = tiny.expected(first), tiny.expected(second)
    long, fits = chexbert.label_reports([" ".join(first + second), "edema " * 510], tiny.settings())
    assert fits == tiny.expected(["edema"] * 510)
    strongest = [next((v for v in (1, -1, 0) if v in values), None) for values in zip(*parts, strict=True)]
    assert parts[0] != long == (*strongest[:-1], parts[0][-1] and parts[1][-1])


def test_weights_with_position_ids_agree_with_those_without(tiny):
    tiny.weights["module.bert.embeddings.position_ids"] = torch.arange(512)[None]
    tiny.save()
    assert_right_labels(tiny)


def test_a_file_from_before_torch_1_6_named_by_its_path(tiny):
    tiny.save(_use_new_zipfile_serialization=False)
    assert_right_labels(tiny, weights=str(tiny.path))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("linear_heads.13.weight", None, "1 missing, such as linear_heads.13.weight"),
        ("bert.pooler.dense.bias", None, "1 missing, such as bert.pooler.dense.bias"),
        ("linear_heads.14.bias", torch.zeros(4), "1 unexpected, such as linear_heads.14.bias"),
        ("linear_heads.13.bias", torch.zeros(4), "1 of another shape, such as linear_heads.13.bias"),
    ],
)
def test_weights_that_do_not_fit_are_refused(tiny, name, value, message):
    tiny.weights[f"module.{name}"] = value
    tiny.weights = {key: tensor for key, tensor in tiny.weights.items() if tensor is not None}
    tiny.save()
    with pytest.raises(UserError, match=message):
        label_texts(TEXTS, tiny.settings())


def test_another_kind_of_checkpoint_is_refused(tiny):
    torch.save(tiny.weights, tiny.path)
    with pytest.raises(UserError, match="no `model_state_dict`"):
        label_texts(TEXTS, tiny.settings())


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_cannot_run_code(tiny, zipped):
    marker = tiny.folder / "marker"

    class MakesFile:
        def __reduce__(self):
            return Path.touch, (marker,)

    torch.save(
        {"model_state_dict": tiny.weights, "extra": MakesFile()}, tiny.path, _use_new_zipfile_serialization=zipped
    )
    with pytest.raises(UserError, match="not safe to load"):
        label_texts(TEXTS, tiny.settings())
    assert not marker.exists()


@pytest.mark.parametrize("name", ["chexbert.pth", "config.json", "vocab.txt"])
def test_an_absent_file_fails_the_check_by_name(tiny, name):
    check_labeller(tiny.settings())
    (tiny.folder / name).unlink()
    with pytest.raises(UserError, match=rf"{tiny.folder} holds no {name}.*`rules`"):
        check_labeller(tiny.settings())
    check_labeller(tiny.settings(name="rules"))


def test_only_the_chosen_labellers_local_files_are_inputs(tiny):
    assert [len(digests) for digests in labeller_identity(tiny.settings()).values()] == [1, 2]
    assert labeller_identity(tiny.settings(name="rules")) == {}


def test_a_wrong_path_is_not_taken_for_a_hub_name():
    with pytest.raises(UserError, match=r"weights/chexbert\.pth does not exist"):
        check_labeller(LabellerSettings(weights="weights/chexbert.pth"))


@pytest.mark.parametrize("share", [0.00001, 0.001, 0.01, 0.5, 0.999])
def test_half_written_weights_from_before_torch_1_6_are_refused_on_loading(tiny, share):
    tiny.save(_use_new_zipfile_serialization=False)
    os.truncate(tiny.path, int(share * tiny.path.stat().st_size))
    with pytest.raises(UserError, match=r"chexbert\.pth is (not a complete weights file|damaged).*again"):
        label_texts(TEXTS, tiny.settings())


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_half_written_weights_fail_the_check(tiny, share):
    check_labeller(tiny.settings())
    os.truncate(tiny.path, int(share * tiny.path.stat().st_size))
    with pytest.raises(UserError, match=r"chexbert\.pth is not a complete weights file"):
        check_labeller(tiny.settings())


@pytest.mark.parametrize("name", ["config.json", "vocab.txt"])
def test_half_written_bert_files_are_refused(tiny, name):
    os.truncate(tiny.folder / name, 40)
    with pytest.raises(UserError, match=name):
        label_texts(TEXTS, tiny.settings())


@pytest.mark.gpu
def test_the_gpu_gives_the_labels_of_the_cpu(tiny):
    torch.cuda.reset_peak_memory_stats()
    assert_right_labels(tiny)
    assert torch.cuda.max_memory_allocated() > 0


@pytest.mark.skipif("CXR_CHEXBERT" not in os.environ, reason="set CXR_CHEXBERT to the path of the real chexbert.pth")
class TestRealWeights:
    @pytest.fixture
    def settings(self):
        bert = os.environ.get("CXR_BERT", LabellerSettings().bert)
        return LabellerSettings(weights=os.environ["CXR_CHEXBERT"], bert=bert)

    def test_plain_reports(self, settings):
        labels = label_texts(["Moderate cardiomegaly. No pneumothorax.", "No acute cardiopulmonary process."], settings)
        assert labels.select("Cardiomegaly", "Pneumothorax", "No Finding").rows() == [(1, 0, None), (None, None, 1)]

    def test_published_labels_of_iu_xray(self, settings, shared_data):
        studies = json.loads((shared_data / "iu_xray" / "annotation.json").read_text(encoding="utf-8"))["val"]
        with (shared_data / "labels" / "iu_xray_chexbert.csv").open(encoding="utf-8", newline="") as file:
            published = {row["Id"]: row for row in csv.DictReader(file)}
        labels = label_texts([study["report"] for study in studies], settings)
        found = {(row, name) for name in ABNORMAL for row, value in enumerate(labels[name]) if value == 1}
        expected = {
            (row, name)
            for name in ABNORMAL
            for row, study in enumerate(studies)
            if published[study["id"]][name] == "1.0"
        }
        assert 2 * len(found & expected) / (len(found) + len(expected)) >= 0.9
