import argparse

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.encoder.features import ImageEncoder
from cxr_curriculum.encoder.resnet.checkpoints import Checkpoint
from cxr_curriculum.encoder.resnet.encoder import ResNetEncoder
from cxr_curriculum.errors import UserError
from tests.encoder.tiny_resnet import WIDTH, save_tiny_resnet

PIXELS = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (1, 224, 224), dtype=np.uint8))


@pytest.fixture
def hub_file(tmp_path):
    return save_tiny_resnet(tmp_path / "hub") / "model.safetensors"


@pytest.fixture
def state(hub_file):
    """The same network as torchvision and timm name it."""
    original = load_file(hub_file)
    layers = {key: value for key, value in Checkpoint(hub_file).backbone().state_dict().items() if "pixel" not in key}
    assert {"conv1.weight", "layer1.0.downsample.1.running_var", "layer4.1.bn3.bias"} <= layers.keys()
    return layers | {"fc.weight": original["classifier.1.weight"], "fc.bias": original["classifier.1.bias"]}


def saved(content, tmp_path, **options):
    torch.save(content, tmp_path / "mine.pt", **options)
    return tmp_path / "mine.pt"


@pytest.mark.parametrize("prefix", ["", "module.", "model.backbone."])
@pytest.mark.parametrize("container", [None, "state_dict"])
def test_wrapped_and_renamed_weights_give_the_same_network(hub_file, state, tmp_path, prefix, container):
    content = {prefix + key: value for key, value in state.items()}
    content = {container: content, "epoch": 3} if container else content
    checkpoint = Checkpoint(saved(content, tmp_path, _use_new_zipfile_serialization=bool(prefix)))
    assert torch.equal(checkpoint.backbone()(PIXELS), Checkpoint(hub_file).backbone()(PIXELS))
    np.testing.assert_array_equal(checkpoint.head(OBSERVATIONS, WIDTH).weight, state["fc.weight"])


def test_outputs_are_reordered_and_others_left_out(state, tmp_path):
    state |= {"fc.weight": torch.arange(15.0)[:, None].repeat(1, WIDTH), "fc.bias": torch.arange(15.0)}
    labels = ["Hernia", *(name.lower().replace(" ", "_") for name in reversed(OBSERVATIONS))]
    head = Checkpoint(saved(state, tmp_path)).head(labels, WIDTH)
    assert head.bias.tolist() == head.weight[:, 0].tolist() == list(range(14, 0, -1))


def test_a_grey_network_uses_its_own_normalisation(state, tmp_path):
    colour = Checkpoint(saved(state, tmp_path)).backbone([0.5], [0.25])
    checkpoint = Checkpoint(saved(state | {"conv1.weight": state["conv1.weight"].sum(1, keepdim=True)}, tmp_path))
    features = ImageEncoder(ResNetEncoder(checkpoint.backbone([0.5], [0.25])))(list(PIXELS.numpy()))
    assert colour.pixel_std.tolist() == [0.25] * 3
    np.testing.assert_allclose(features.pooled, colour(PIXELS).mean((2, 3)).detach(), atol=1e-4)
    with pytest.raises(UserError, match="takes 1 colour channel"):
        checkpoint.backbone()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conv1.weight": None}, "lacks conv1.weight"),
        ({"layer3.0.bn2.running_var": None}, "lacks layer3.0.bn2.running_var"),
        ({"layer1.0.se.fc1.weight": torch.ones(2)}, "do not fit: layer1.0.se.fc1.weight"),
        ({"bn1.bias": torch.ones(3)}, "do not fit: bn1.bias"),
        ({"bn1.bias": torch.full((8,), torch.nan)}, "not finite in bn1.bias"),
        ({"teacher.conv1.weight": torch.ones(2)}, "more than one network"),
        ({"fc.bias": None}, "one linear layer with a bias"),
        ({"hidden.weight": torch.ones(WIDTH, WIDTH)}, "one linear layer with a bias"),
        ({"fc.weight": torch.ones(5, WIDTH), "fc.bias": torch.ones(5)}, "has 5 outputs"),
        ({"options": argparse.Namespace()}, "Python objects"),
    ],
)
def test_weights_that_do_not_fit_exactly_are_refused(state, tmp_path, change, message):
    path = saved({key: value for key, value in (state | change).items() if value is not None}, tmp_path)
    with pytest.raises(UserError, match=message):
        checkpoint = Checkpoint(path)
        checkpoint.head(OBSERVATIONS, checkpoint.backbone().width)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(UserError, match="unsafe to load"):
        Checkpoint(saved({"state_dict": Toucher()}, tmp_path))
    assert not (tmp_path / "ran").exists()
