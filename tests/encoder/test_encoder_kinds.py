import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
import yaml
from PIL import Image
from safetensors.torch import load_file, save_file

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.encoder.features import open_encoder
from cxr_curriculum.encoder.interface import encoder_class, save_backbone
from cxr_curriculum.encoder.pretrained import PretrainedEncoder
from cxr_curriculum.encoder.registry import KINDS, kind_of
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PACKAGE
from cxr_curriculum.plan import digests
from cxr_curriculum.plan.encoder import check_encoder, describe_backbone, encoder_spec, encoders_of
from cxr_curriculum.plan.specs import script_digest
from cxr_curriculum.plan.systems import plan_of
from tests.encoder.tiny_resnet import save_tiny_resnet

LAYERS = {"hidden_size": 12, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 8}
VISION = LAYERS | {"image_size": 32, "patch_size": 8}
MODELS = {
    "vit": ("ViTForImageClassification", VISION),  # which has no pooler
    "siglip": ("SiglipModel", {"vision_config": VISION, "text_config": LAYERS | {"vocab_size": 8}}),
    "resnet": ("ResNetModel", {"layer_type": "basic", "embedding_size": 5, "hidden_sizes": [5, 5, 5, 12]}),
}
IMAGE = np.random.default_rng(0).integers(0, 256, (32, 32), dtype=np.uint8)


def save_tiny(name, folder, size=32):
    torch.manual_seed(0)
    kind = getattr(transformers, MODELS[name][0])
    model = kind(kind.config_class(**MODELS[name][1])).eval()
    model.save_pretrained(folder)
    processor = {"size": {"height": size, "width": size}, "image_mean": [0.2, 0.4, 0.6], "image_std": [0.5, 0.3, 0.1]}
    processor["image_processor_type"] = "ViTImageProcessor"
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return model


def check(weights, **encoder):
    config = load_config({"encoder": {"weights": str(weights), **encoder}})
    return check_encoder(config, "")


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_encoder_gives_the_checkpoints_own_features_without_it(name, tmp_path):
    folder, backbone = tmp_path / "hub", tmp_path / "backbone.safetensors"
    model = save_tiny(name, folder)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    with torch.no_grad():
        tower = model.vision_model if name == "siglip" else model.base_model
        states = tower(**processor(Image.fromarray(IMAGE).convert("RGB"), return_tensors="pt")).last_hidden_state[0]
    expected = states.flatten(1).T if name == "resnet" else states[-16:]
    assert check(folder, depth="last_stage") is None
    save_backbone(PretrainedEncoder.load(str(folder)), backbone)
    shutil.rmtree(folder)

    pooled, regions = open_encoder(backbone)([IMAGE])

    np.testing.assert_allclose(regions[0], expected, atol=1e-3, rtol=2e-3)
    np.testing.assert_allclose(pooled[0], expected.mean(0), atol=1e-4, rtol=1e-4)
    assert open_encoder(backbone, grid_stage=2)([IMAGE]).regions.shape[:2] == (1, 16)
    assert str(tmp_path).encode() not in backbone.read_bytes()


def test_the_last_stage_of_a_transformer_is_its_last_quarter(tmp_path):
    save_tiny("vit", tmp_path)
    body, _ = PretrainedEncoder.load(str(tmp_path)).tuning("last_stage")
    body(body.test_card()).square().sum().backward()
    learning = [name for name, parameter in body.named_parameters() if parameter.grad is not None]
    assert {re.search(r"\.\d\.|$", name)[0] for name in learning} == {".3.", ""}
    assert not any("embeddings" in name for name in learning)


def test_an_encoder_that_reads_more_than_is_usually_stored_gets_larger_pixels(tmp_path):
    save_tiny("resnet", tmp_path, size=256)
    config = load_config({"encoder": {"weights": str(tmp_path)}})
    recipe, _ = plan_of(config, "demo").recipes.find("results/demo/demo/encoder/embeddings.npy")
    assert recipe.inputs["shards"][0] == "results/demo/pixels/256/shard-000.parquet"
    assert check_encoder(config, "") is None


@pytest.mark.parametrize(("name", "regions"), [("vit", 64), ("siglip", 64), ("resnet", 4), ("standard", 4)])
def test_a_stored_encoder_keeps_the_size_that_was_asked_for(name, regions, tmp_path):
    save_tiny_resnet(tmp_path) if name == "standard" else save_tiny(name, tmp_path)
    config = load_config({"encoder": {"weights": str(tmp_path), "train": "last_stage"}, "images": {"size": 64}})
    assert check_encoder(config, "") is None
    encoder = encoder_class(kind_of(config.encoder, {}).path).load(str(tmp_path))
    save_backbone(encoder.at_size(64), tmp_path / "backbone.safetensors")
    assert open_encoder(tmp_path / "backbone.safetensors")([IMAGE]).regions.shape[1] == regions
    assert KINDS["export"].size(str(tmp_path)) == 64


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("vit", lambda value: None, "lacks tensors, such as embeddings.patch"),
        ("vit", lambda value: value[:1], "does not work"),
        ("vit", lambda value: value * torch.inf, "not finite"),
        ("standard", lambda value: None, "lacks conv1.weight"),
        ("standard", lambda value: value.flatten(), "does not work"),
        ("standard", lambda value: value * 1e9, "too large"),
    ],
)
def test_whole_files_of_wrong_weights_fail_the_check(name, fault, message, tmp_path):
    save_tiny_resnet(tmp_path) if name == "standard" else save_tiny(name, tmp_path)
    state = {key: value.clone() for key, value in load_file(tmp_path / "model.safetensors").items()}
    [key] = [key for key in state if re.search(r"(projection|embedder\.convolution)\.weight", key)]
    state[key] = fault(state[key])
    save_file({key: value for key, value in state.items() if value is not None}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=message):
        check(tmp_path)


def test_a_text_model_is_refused_before_its_weights_are_read(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(UserError, match="`bert` model, which is no image encoder"):
        check(tmp_path)


@pytest.mark.parametrize(
    ("config", "kind"),
    [
        ({"model_type": "resnet"}, "resnet"),
        ({"architecture": "resnet50"}, "resnet"),
        ({"architecture": "resnet50", "pretrained_cfg": {"mean": [0.5, 0.5, 0.5]}}, "transformers"),
        ({"architecture": "resnet18"}, "transformers"),
        ({"model_type": "resnet", "downsample_in_bottleneck": True}, "transformers"),
    ],
)
def test_only_a_standard_resnet_takes_the_folded_path(config, kind, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert kind_of(EncoderSettings(weights=str(tmp_path)), {}) is KINDS[kind]


@pytest.mark.parametrize("script", ["embed", "tune_encoder", "prepare_backbone"])
def test_a_jobs_digest_covers_one_kind_of_encoder(script, monkeypatch):
    parse, read = digests._parse, set()
    monkeypatch.setattr(digests, "_parse", lambda path, name: read.add(path) or parse(path, name))
    monkeypatch.setattr("cxr_curriculum.plan.specs.code_digest", digests.code_digest.__wrapped__)
    own = {"resnet": PACKAGE / "encoder/resnet/network.py", "transformers": PACKAGE / "encoder/pretrained.py"}
    for name, file in own.items():
        read.clear()
        script_digest(script, [KINDS[name].path])
        assert read & {*own.values(), PACKAGE / "encoder/registry.py"} == {file}


def test_the_manuals_own_encoder_is_planned_without_torch_and_works(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/encoder.md").read_text()
    for name, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", manual, re.S):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    save_file(encoder_class("my_encoder:SmallConvNet")().state_dict(), "small.safetensors")
    config = load_config(yaml.safe_load(Path("config.yaml").read_text()))
    [(variant, mine)] = [each for each in encoders_of(config).items() if each[1].kind == "small"]
    planning = """import sys
from cxr_curriculum.config import reading as config
from cxr_curriculum.plan import systems as plan
specs = [each.spec(0) for each in plan.plan_of(config.project_config(), "demo").recipes.values() if each.script == "embed"]
print(sum("my_encoder" in each for each in specs), "torch" in sys.modules)"""  # noqa: E501

    assert subprocess.check_output([sys.executable, "-c", planning], text=True).split() == ["2", "False"]
    assert check_encoder(config, variant) is None
    assert json.loads(encoder_spec("tune_encoder", config, mine))["loads"] == ["my_encoder:SmallConvNet"]
    assert describe_backbone(mine).startswith("small small.safetensors, last stage")
    with pytest.raises(UserError, match="Choose from resnet, transformers, export, small"):
        kind_of(EncoderSettings(kind="smal"), {"small": "my_encoder:SmallConvNet"})
