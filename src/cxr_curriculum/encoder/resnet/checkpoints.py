"""Reads other people's ResNet weights, under the key names of transformers, torchvision or timm."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch

from cxr_curriculum.encoder.head import Head
from cxr_curriculum.encoder.resnet.files import observation_outputs
from cxr_curriculum.encoder.resnet.network import ResNet
from cxr_curriculum.encoder.settings import IMAGENET_MEAN, IMAGENET_STD
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.checkpoints import read_tensors

_PARTS = {"convolution": "conv", "normalization": "bn"}
_TRANSFORMERS_STEM = re.compile(r"embedder\.embedder\.(convolution|normalization)\.(\w+)$")
_TRANSFORMERS_BLOCK = re.compile(
    r"encoder\.stages\.(\d)\.layers\.(\d+)\.(?:shortcut|layer\.(\d))\.(convolution|normalization)\.(\w+)$"
)
# Whatever precedes this is a wrapper's name, such as `module.` or `resnet.`.
_BACKBONE = re.compile(r"(?:^|\.)(layer\d\.\d+\..+|(?:conv1|bn1)\.\w+)$")


def _torchvision_name(key: str) -> str:
    if match := _TRANSFORMERS_STEM.search(key):
        return f"{_PARTS[match[1]]}1.{match[2]}"
    if match := _TRANSFORMERS_BLOCK.search(key):
        stage, block, layer, part, name = match.groups()
        module = f"{_PARTS[part]}{int(layer) + 1}" if layer else f"downsample.{list(_PARTS).index(part)}"
        return f"layer{int(stage) + 1}.{block}.{module}.{name}"
    return match[1] if (match := _BACKBONE.search(key)) else key


class Checkpoint:
    """A file of ResNet weights. It must fit the network exactly, so that no weight is left at random."""

    def __init__(self, path: Path) -> None:
        self.path = path
        saved = read_tensors(path, "Save the model's state_dict() alone, best with safetensors.")
        state = {_torchvision_name(str(key)): value.detach().float() for key, value in saved.items()}
        if len(state) < len(saved):
            raise self._refusal("holds more than one network")
        if broken := [key for key, value in state.items() if not value.isfinite().all()]:
            raise self._refusal(f"has values that are not finite in {_some(broken)}")
        self.layers = {key: value for key, value in state.items() if _BACKBONE.search(key)}
        self.top = {key: value for key, value in state.items() if key not in self.layers}

    def _refusal(self, cause: str) -> UserError:
        return UserError(f"{self.path} {cause}. Use the complete weights of one standard ResNet-50.")

    def backbone(self, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD) -> ResNet:
        try:
            network = ResNet.shaped_like(self.layers)
        except KeyError as error:
            raise self._refusal(f"lacks {error.args[0]}") from None
        expected, channels = network.state_dict(), network.conv1.in_channels
        if not {len(mean), len(std)} <= {1, channels}:
            raise UserError(
                f"{self.path} takes {channels} colour channel(s). "
                "Give `encoder.checkpoint.mean` and `std` one value, or one for each channel."
            )
        state = self.layers | {
            "pixel_mean": torch.tensor(mean, dtype=torch.float32).expand(channels).clone(),
            "pixel_std": torch.tensor(std, dtype=torch.float32).expand(channels).clone(),
        }
        # The count of batches seen has no effect, and older files lack it.
        state |= {key: torch.tensor(0) for key in expected if key.endswith("num_batches_tracked")}
        if missing := [key for key in expected if key not in state]:
            raise self._refusal(f"lacks {_some(missing)}")
        if strange := [key for key in state if key not in expected or state[key].shape != expected[key].shape]:
            raise self._refusal(f"has tensors that do not fit: {_some(strange)}")
        network.load_state_dict(state, assign=True)
        return network.eval()

    def head(self, labels: Sequence[str], width: int) -> Head:
        """The last layer, cut down and reordered to the 14 observations."""
        parts = {key.rpartition(".")[2]: value for key, value in self.top.items()}
        if len(self.top) != 2 or parts.keys() != {"weight", "bias"} or parts["weight"].shape[1:] != (width,):
            found = _some(list(self.top)) or "nothing"
            raise self._refusal(f"must end in one linear layer with a bias, but beside the backbone has {found}")
        if len(labels) != len(parts["weight"]):
            raise UserError(
                f"{self.path} has {len(parts['weight'])} outputs, but `encoder.checkpoint.labels` names {len(labels)}. "
                "Name every output, in order."
            )
        outputs = observation_outputs(labels)
        return Head(parts["weight"][outputs].numpy(), parts["bias"][outputs].numpy())


def _some(keys: Sequence[str], shown: int = 3) -> str:
    return ", ".join(keys[:shown]) + (f" and {len(keys) - shown} more" if len(keys) > shown else "")
