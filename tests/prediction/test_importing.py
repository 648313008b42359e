"""`cxr import`, on checkpoints that are laid out as the code of R2Gen and R2GenCMN saves them."""

import json
import os
import re

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from cxr_curriculum.commands.cli import app
from cxr_curriculum.encoder.interface import load_backbone
from cxr_curriculum.encoder.resnet.network import ResNet
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.transformer.released import authors_vocabulary, authors_words
from cxr_curriculum.prediction.export import read_export
from cxr_curriculum.prediction.writer import ReportWriter
from cxr_curriculum.training.runs import load_model
from tests.methods.transformer.tiny import tiny_model

FEATURES = 16
REPORT = "1. No effusion. 2. Lungs (clear)."
THEIR_WORDS = ["<end>", ".", "2", "<unk>", "clear", "effusion", "lungs", "no"]
KINDS = {"r2gen": "relational", "r2gen_cmn": "shared"}


def their_name(name, memory):
    gain, bias = ("a_2", "b_2") if memory == "shared" else ("gamma", "beta")
    for ours, theirs in [
        (r"(norm|norms\.\d)\.gain$", rf"\1.{gain}"),
        (r"(norm|norms\.\d)\.bias$", rf"\1.{bias}"),
        (r"norms\.(\d)", r"sublayer.\1.norm"),
        (r"(\d)\.attention", r"\1.self_attn"),
        *((rf"\.{part}\.", f".linears.{at}.") for at, part in enumerate(["query", "key", "value", "output"])),
    ]:
        name = re.sub(ours, theirs, name)
    for ours, theirs in {
        "cross_attention": "src_attn",
        "gain_shift": "mlp_gamma",
        "bias_shift": "mlp_beta",
        "feed_forward.0": "feed_forward.w_1",
        "feed_forward.3": "feed_forward.w_2",
        "region_": "model.encoder.",
        "text_": "model.decoder.",
        "relational.attention": "model.rm.attn",
        "relational.first": "model.rm.mlp.0",
        "relational.second": "model.rm.mlp.2",
        "relational.gates_from_word": "model.rm.W",
        "relational.gates_from_memory": "model.rm.U",
        "shared.attention": "cmn",
        "shared.slots": "memory_matrix",
        "embedding": "model.tgt_embed.0.lut",
        "projection": "att_embed",
        "output": "logit",
    }.items():
        name = name.replace(ours, theirs)
    return f"encoder_decoder.{name}"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_annotation()


def write_annotation(images=2, copies=3, encoding="utf-8"):
    entries = [{"report": report, "image_path": ["a.png"] * images} for report in [REPORT, "2"] * copies + ["Rare."]]
    with open("annotation.json", "w", encoding=encoding) as file:  # noqa: PTH123
        json.dump({"train": entries, "test": [{"report": "unseen " * 20}]}, file)


def save(method="r2gen", change=dict, best=0.1, **options):
    """Writes model.pth, and gives the model and the ResNet in it."""
    model = tiny_model(KINDS[method], FEATURES, THEIR_WORDS)
    resnet = ResNet(3, 4, (8, 8, 8, FEATURES), (1, 1, 2, 1))
    order = [model.vocabulary.words.index(word) for word in THEIR_WORDS]
    state = {
        their_name(name, KINDS[method]): value[order] if name.startswith(("embedding", "output")) else value
        for name, value in model.network.state_dict().items()
    }
    state["encoder_decoder.model.tgt_embed.1.pe"] = torch.zeros(1, 50, 8)
    parts = [resnet.conv1, resnet.bn1, torch.nn.ReLU(), torch.nn.MaxPool2d(3), *resnet.stages]
    state |= torch.nn.Sequential(*parts).state_dict(prefix="visual_extractor.model.")
    torch.save({"epoch": 3, "state_dict": change(state), "optimizer": {}, "monitor_best": best}, "model.pth", **options)
    return model, resnet


def run(method="r2gen", *flags):
    arguments = ["import", method, "model.pth", "--annotation", "annotation.json", "--out", "out", "--heads", "2"]
    return CliRunner().invoke(app, [*arguments, "--nearest", "4", *flags], catch_exceptions=False)


@pytest.mark.parametrize("method", KINDS)
def test_the_export_holds_the_checkpoints_model_and_writes_reports(method, tmp_path):
    model, resnet = save(method)
    assert "reads 2 image(s)" in run(method).output
    export = read_export(tmp_path / "out")
    imported = load_model(export.model, tmp_path / "out/model.json", tmp_path / "out/weights.safetensors")
    assert (imported.shape, imported.vocabulary.words) == (model.shape, model.vocabulary.words)
    assert (imported.vocabulary.max_tokens, export.beam_size) == (60, 3)
    torch.testing.assert_close(imported.state_dict(), model.state_dict(), atol=0, rtol=0)
    network = load_backbone(tmp_path / "out/backbone.safetensors").network
    assert network.layer3[1].conv2.weight.equal(resnet.layer3[1].conv2.weight)
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)).save("image.png")
    assert set(ReportWriter("out").write(["image.png"] * 2).split()) <= set(THEIR_WORDS)


def test_an_old_file_of_several_gpus_with_a_numpy_score_and_one_image_a_study(tmp_path):
    wrapped = lambda state: {f"module.{name}": value for name, value in state.items()}  # noqa: E731
    save(change=wrapped, best=np.float64(0.3), _use_new_zipfile_serialization=False)
    write_annotation(images=1, copies=10, encoding="utf-8-sig")
    run()
    export = read_export(tmp_path / "out")
    assert (export.views, export.dataset, export.pixel_recipe) == (1, "mimic_cxr", "equalised")


def test_no_code_in_the_pickle_is_run(tmp_path):
    class Intruder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    save(best=Intruder())
    with pytest.raises(UserError, match="holds Python objects"):
        run()
    assert not (tmp_path / "ran").exists()


def without(part):
    return lambda state: {name: value for name, value in state.items() if part not in name}


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (dict, ["r2gen_cmn"], "no checkpoint of R2GenCMN"),
        (dict, ["r2gen", "--min-word-count", "1"], "knows 7 words, but annotation.json gives 8"),
        (dict, ["r2gen", "--heads", "3"], "Correct --heads"),
        (without("rm.U.bias"), [], "such as relational.gates_from_memory.bias"),
        (without("model.7."), [], "no whole ResNet"),
        (lambda state: state | {"encoder_decoder.extra.weight": torch.ones(1)}, [], "such as extra.weight"),
        (lambda state: state | {"bridge.weight": torch.ones(1)}, [], "such as bridge.weight"),
        (lambda state: {name: value / 0 for name, value in state.items()}, [], "not finite"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_and_leaves_nothing(change, arguments, message, tmp_path):
    save(change=change)
    with pytest.raises(UserError, match=message):
        run(*arguments)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["annotation.json", "model.pth"]


@pytest.mark.parametrize("text", ["", "[]", '{"train": []}', '{"train": [{"report": null, "image_path": []}]}'])
def test_another_file_is_not_taken_for_the_annotation(text, tmp_path):
    save()
    (tmp_path / "annotation.json").write_text(text)
    with pytest.raises(UserError, match="is not R2Gen's annotation"):
        run()


def test_an_annotation_in_another_encoding_is_refused_since_its_words_would_be_misread():
    write_annotation(encoding="utf-16")
    with pytest.raises(UserError, match="not UTF-8"):
        run()


def test_a_folder_with_files_is_left_alone(tmp_path):
    save()
    (tmp_path / "out/mine").mkdir(parents=True)
    with pytest.raises(UserError, match="exists already"):
        run()


def test_words_are_cut_as_the_authors_cut_them():
    text = 'X-XXXX of 1.5 cm... 2. "Left/right" T11. Old\nrib'
    assert " ".join(authors_words(text, mimic=False)) == "x-xxxx of 15 cm . leftright t1old rib ."
    assert authors_words("Clear.\nNo", mimic=False) == ["clear", "no", "."]
    assert authors_words("Clear.\nNo", mimic=True) == ["clear", ".", "no", "."]
    assert authors_vocabulary(["b 2 a", "b 2"], 2, mimic=False) == [".", "2", "<unk>", "b"]
