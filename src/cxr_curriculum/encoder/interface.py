"""What every image encoder does, and the file in which one is stored. `registry` has the torch-free half."""

import json
import math
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.encoder.head import Head
from cxr_curriculum.encoder.settings import RESNET, STAGES, CheckpointSettings, Depth
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.weights import check_complete
from cxr_curriculum.storage import VERSION_KEY, VERSION_METADATA, atomic, check_version

# A tensor of JSON bytes. As metadata it would be written in an order that changes from run to run.
_DESCRIPTION = "encoder.json"
_PLAIN_RESNET = {"class": RESNET, "recipe": {}}  # which its file leaves unsaid


class Encoder(nn.Module):
    """A subclass gives `load` and `forward`, and `recipe` if its constructor takes arguments."""

    size: int = STORED_SIZE  # each image is squashed whole to a square of this side
    is_resized = False  # by `images.size`
    holder: ClassVar[str] = ""  # what its tensors' names start with in `state_dict`, and not in its file

    @classmethod
    def load(cls, weights: str) -> Self:
        """The encoder with the weights that `encoder.weights` names."""
        raise NotImplementedError("it has no `load`")

    def forward(self, pixels: Tensor, stage: int = STAGES) -> Tensor:
        """From 8-bit grey pixels (images, size, size) to the maps (images, channels, side, side) of stage 1 to 4."""
        raise NotImplementedError("it has no `forward`")

    @classmethod
    def load_with_head(cls, checkpoint: CheckpointSettings) -> tuple[Self, Head]:
        raise UserError("`encoder.checkpoint` takes a ResNet-50. Name any other encoder in `encoder.weights`.")

    def recipe(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values. With the tensors, they are all that an export keeps."""
        return {}

    @classmethod
    def restore(cls, recipe: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        encoder = cls(**recipe)
        encoder.load_state_dict(tensors)
        return encoder

    def description(self) -> dict[str, Any]:
        """With the tensors, all that `restore_encoder` needs."""
        described = {"class": f"{type(self).__module__}:{type(self).__name__}", "recipe": self.recipe()}
        return described | ({"size": self.size} if self.is_resized else {})

    def tensors(self) -> dict[str, Tensor]:
        return {name.removeprefix(self.holder): tensor for name, tensor in self.state_dict().items()}

    def at_size(self, size: int | None) -> Self:
        """From now on it is shown images of this size. None leaves its own."""
        if size and size != self.size:
            self.size, self.is_resized = size, True
        return self

    def embedding(self, stage: int, device: torch.device) -> Callable[[Tensor], Tensor]:
        """What runs the frozen encoder: `forward`, or something faster that equals it."""
        return partial(self, stage=stage)

    def tuning(self, depth: Depth) -> tuple[nn.Module, int | None]:
        """The module that learns, and the stage whose stored regions it is fed. With None, it is fed the pixels.

        The last stage is every parameter that the stage before it does not depend on.
        """
        self.requires_grad_()
        if depth == "last_stage":
            self(self.test_card(), STAGES - 1).sum().backward()
            for parameter in self.parameters():
                parameter.requires_grad_(parameter.grad is None)
            self.zero_grad()
        return self, None

    def test_card(self) -> Tensor:
        """One image with every grey level."""
        pixels = (torch.arange(self.size**2) % 256).to(torch.uint8).view(1, self.size, self.size)
        return pixels.to(next(self.parameters(), pixels).device)

    @cached_property
    def width(self) -> int:
        with torch.no_grad():
            return self(self.test_card(), STAGES).shape[1]


def as_maps(regions: Tensor) -> Tensor:
    """From a square of regions, (images, regions, channels), to (images, channels, side, side)."""
    return regions.unflatten(1, (math.isqrt(regions.shape[1]), -1)).permute(0, 3, 1, 2)


def encoder_class(path: str) -> type[Encoder]:
    found = registry.load(path)
    if not (isinstance(found, type) and issubclass(found, Encoder)):
        raise UserError(f"{path} is not a subclass of Encoder. See docs/encoder.md.")
    return found


def restore_encoder(description: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Encoder:
    kind = encoder_class(description["class"])
    own = {name.removeprefix(kind.holder): tensor for name, tensor in tensors.items()}
    return kind.restore(description["recipe"], own).at_size(description.get("size")).eval()


def save_backbone(encoder: Encoder, path: Path) -> None:
    # Copied, since safetensors refuses tensors that share their memory.
    tensors = {
        key: value.to("cpu", copy=True, memory_format=torch.contiguous_format)
        for key, value in encoder.tensors().items()
    }
    if encoder.description() != _PLAIN_RESNET:
        description = json.dumps(encoder.description(), sort_keys=True)
        tensors[_DESCRIPTION] = torch.frombuffer(bytearray(description.encode()), dtype=torch.uint8)
    with atomic(path) as scratch:
        scratch.write_bytes(save(tensors, VERSION_METADATA))


def load_backbone(path: Path) -> Encoder:
    """Restore an encoder from this one file, offline."""
    check_complete(path)
    with safe_open(path, "pt") as file:
        check_version(path, (file.metadata() or {}).get(VERSION_KEY))
    tensors = load_file(path)
    described = json.loads(tensors.pop(_DESCRIPTION).numpy().tobytes()) if _DESCRIPTION in tensors else {}
    return restore_encoder(_PLAIN_RESNET | described, tensors)
