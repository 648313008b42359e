"""The standard ResNet as an Encoder: folded when it embeds on the CPU, and with its last stage tuned on its own."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn

from cxr_curriculum.encoder.head import Head
from cxr_curriculum.encoder.interface import STAGES, Depth, Encoder, as_maps
from cxr_curriculum.encoder.resnet.checkpoints import Checkpoint
from cxr_curriculum.encoder.resnet.cpu import FoldedResNet
from cxr_curriculum.encoder.resnet.files import find_weights
from cxr_curriculum.encoder.resnet.network import Bottleneck, ResNet
from cxr_curriculum.encoder.settings import CheckpointSettings


class _LastStage(nn.Module):
    """Shares the network's parameters, and reads the regions of the stage before."""

    def __init__(self, network: ResNet) -> None:
        super().__init__()
        self.stage = network.stages[-1]

    def forward(self, regions: Tensor) -> Tensor:
        return self.stage(as_maps(regions.float()))


class ResNetEncoder(Encoder):
    holder = "network."

    def __init__(self, network: ResNet) -> None:
        super().__init__()
        self.network, self.width = network, network.width

    @classmethod
    def load(cls, weights: str) -> Self:
        return cls(Checkpoint(find_weights(weights, "encoder.weights")).backbone())

    @classmethod
    def load_with_head(cls, checkpoint: CheckpointSettings) -> tuple[Self, Head]:
        saved = Checkpoint(find_weights(checkpoint.weights, "encoder.checkpoint.weights"))
        network = saved.backbone(checkpoint.mean, checkpoint.std)
        return cls(network), saved.head(checkpoint.labels, network.width)

    def forward(self, pixels: Tensor, stage: int = STAGES) -> Tensor:
        return self.network(pixels, stage)

    @classmethod
    def restore(cls, recipe: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        network = ResNet.shaped_like(tensors)
        network.load_state_dict(tensors, assign=True)
        return cls(network)

    def embedding(self, stage: int, device: torch.device) -> Callable[[Tensor], Tensor]:
        if device.type != "cpu":
            return super().embedding(stage, device)
        folded = FoldedResNet(self.network, self.size, stage)
        return lambda pixels: folded(pixels).permute(0, 3, 1, 2)

    def tuning(self, depth: Depth) -> tuple[nn.Module, int | None]:
        self.requires_grad_(False)
        body = self.network if depth == "all" else _LastStage(self.network)
        for block in body.modules():
            if isinstance(block, Bottleneck):
                block.is_tuned = True
        return body.requires_grad_(), None if depth == "all" else STAGES - 1
