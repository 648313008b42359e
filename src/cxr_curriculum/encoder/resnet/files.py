"""What can be told of a ResNet's weights without importing torch."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.encoder.settings import IMAGENET_MEAN, IMAGENET_STD, RESNET_50
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.documents import parse_json
from cxr_curriculum.runtime.weights import check_complete, locate

FILENAMES = ("model.safetensors", "pytorch_model.bin")
# Options of transformers' ResNet that change what it computes and leave no trace in its weights.
_ASSUMED = {"hidden_act": "relu", "downsample_in_first_stage": False, "downsample_in_bottleneck": False}
_STANDARD = (RESNET_50, "microsoft/resnet-101")  # the presets' own, so that planning needs no network
_TIMM_NAMES = ("resnet26", "resnet50", "resnet101", "resnet152", "resnet200")


def options_of(source: str, name: str) -> dict[str, Any]:
    """A JSON file of the weights, or nothing if it is absent or damaged, which loading them then explains."""
    try:
        path = locate(source, [name], "")
        return dict(parse_json(path.read_bytes(), path))
    except (UserError, ValueError, TypeError):
        return {}


def side_of(size: Any) -> int | None:
    """The side of a square, as an image processor's file may spell it: a number, or each side under its name."""
    sides = set(size.values()) - {None} if isinstance(size, dict) else {size} if isinstance(size, int) else set()
    return sides.pop() if len(sides) == 1 else None


@cache
def is_standard_resnet(source: str) -> bool:
    """Whether these are a bottleneck ResNet's weights, at ImageNet's size and normalisation, or have no config."""
    if source in _STANDARD or Path(source).expanduser().is_file():
        return True
    config = options_of(source, "config.json")
    if "model_type" not in config and "architecture" not in config:
        return True
    usual: dict[str, Any] = {"mean": list(IMAGENET_MEAN), "std": list(IMAGENET_STD)}
    if config.get("architecture") in _TIMM_NAMES and not config.get("model_args"):
        stated, usual = config.get("pretrained_cfg") or {}, usual | {"input_size": [3, STORED_SIZE, STORED_SIZE]}
    elif config.get("model_type") == "resnet":
        stated = config | options_of(source, "preprocessor_config.json")
        usual = {f"image_{name}": value for name, value in usual.items()} | _ASSUMED | {"layer_type": "bottleneck"}
        if side_of(stated.get("size", STORED_SIZE)) != STORED_SIZE:
            return False
    else:
        return False
    return all(stated.get(name, value) == value for name, value in usual.items())


def find_weights(source: str, setting: str) -> Path:
    """`source` is a weights file, a folder in the hub's layout, or a hub name. `setting` is the key that names it."""
    path = Path(source).expanduser()
    if not path.is_file():
        if path.suffix in (".safetensors", ".pt", ".pth", ".bin", ".ckpt") and not path.is_dir():
            raise UserError(f"{source} does not exist. Correct `{setting}`.")
        path = locate(source, FILENAMES, setting)
    check_complete(path)
    if path.name in FILENAMES:
        _check_architecture(path.with_name("config.json"), setting)
    return path


def _check_architecture(config: Path, setting: str) -> None:
    try:
        options = dict(parse_json(config.read_bytes(), config)) if config.is_file() else {}
    except (UserError, ValueError, TypeError):
        raise UserError(f"{config} is damaged. Download or copy it again.") from None
    for option, assumed in _ASSUMED.items():
        if options.get(option, assumed) != assumed:
            raise UserError(f"{config} changes `{option}`. Point `{setting}` at a standard ResNet-50 (v1.5).")


def observation_outputs(labels: Sequence[str]) -> list[int]:
    """The position of each observation among a checkpoint's `labels`, whatever their case and separators."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name).lower()

    names = [plain(label) for label in labels]
    if wrong := [name for name in OBSERVATIONS if names.count(plain(name)) != 1]:
        raise UserError(
            f"`encoder.checkpoint.labels` must name each observation exactly once, and does not for: "
            f"{', '.join(wrong)}. List the checkpoint's outputs in their order, under these names."
        )
    return [names.index(plain(name)) for name in OBSERVATIONS]
