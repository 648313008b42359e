"""A trained ResNet rearranged for the CPU, equal to it within rounding.

Batch norm is folded into the weights, and maps are (images, height, width, channels), so that a 1×1 convolution
is one matrix product that adds into its shortcut in place. Wide 3×3 convolutions are Winograd's.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_weights

from cxr_curriculum.encoder.interface import STAGES
from cxr_curriculum.encoder.resnet.network import WHITE, Bottleneck, ResNet
from cxr_curriculum.encoder.resnet.winograd import WINOGRAD_CHANNELS, WinogradConvolution

# The early maps are large and the late weights are: one image at a time fits the cache first, and a batch after that.
SINGLE_IMAGE_STAGES = 2


def _fold(convolution: nn.Module, norm: nn.Module) -> tuple[Tensor, Tensor]:
    assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
    assert norm.running_mean is not None and norm.running_var is not None
    weight, bias = fuse_conv_bn_weights(
        convolution.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    return weight.detach(), bias.detach()


def _fold_to_matrix(convolution: nn.Module, norm: nn.Module) -> tuple[Tensor, Tensor]:
    weight, bias = _fold(convolution, norm)
    return weight.flatten(1).T.contiguous(), bias


class _Stem:
    """The colour channels are all the same grey, so the first layer is one filter on it plus a fixed offset."""

    def __init__(self, network: ResNet, size: int) -> None:
        weight, bias = _fold(network.conv1, network.bn1)
        mean, std = network.pixel_mean[:, None, None], network.pixel_std[:, None, None]
        self.weight = (weight / (WHITE * std)).sum(1).flatten(1).T.contiguous()
        # The response to a black image differs at the edges, where padding comes after normalisation.
        black = (-mean / std).expand(1, -1, size, size)
        self.offset = F.conv2d(black, weight, bias, stride=2, padding=3).permute(0, 2, 3, 1).contiguous()

    def __call__(self, image: Tensor) -> Tensor:
        patches = F.pad(image.float(), (3, 3, 3, 3)).unfold(0, 7, 2).unfold(1, 7, 2).permute(2, 3, 0, 1)
        maps = torch.addmm(self.offset.flatten(0, 2), patches.reshape(49, -1).T, self.weight).view_as(self.offset)
        return F.max_pool2d(maps.permute(0, 3, 1, 2), 3, 2, padding=1).permute(0, 2, 3, 1).relu_()


class _DirectConvolution:
    def __init__(self, weight: Tensor, bias: Tensor, stride: int) -> None:
        self.weight, self.bias, self.stride = weight.contiguous(memory_format=torch.channels_last), bias, stride

    def __call__(self, maps: Tensor) -> Tensor:
        return F.conv2d(maps.permute(0, 3, 1, 2), self.weight, self.bias, self.stride, padding=1).permute(0, 2, 3, 1)


class _Block:
    def __init__(self, block: Bottleneck) -> None:
        self.stride = block.stride
        self.narrow, self.narrow_bias = _fold_to_matrix(block.conv1, block.bn1)
        self.widen, self.bias = _fold_to_matrix(block.conv3, block.bn3)
        weight, bias = _fold(block.conv2, block.bn2)
        tiled = self.stride == 1 and len(weight) >= WINOGRAD_CHANNELS
        self.convolve = WinogradConvolution(weight, bias) if tiled else _DirectConvolution(weight, bias, self.stride)
        self.shortcut: Tensor | None = None
        if len(block.downsample):
            self.shortcut, shortcut_bias = _fold_to_matrix(*block.downsample)
            self.bias += shortcut_bias

    def __call__(self, maps: Tensor) -> Tensor:
        """May overwrite `maps`."""
        inner = torch.addmm(self.narrow_bias, maps.flatten(0, 2), self.narrow).relu_()
        inner = self.convolve(inner.view(*maps.shape[:3], -1))
        total = maps[:, :: self.stride, :: self.stride].flatten(0, 2)
        if self.shortcut is not None:
            total = total @ self.shortcut
        total.addmm_(inner.flatten(0, 2).relu_(), self.widen).add_(self.bias).relu_()
        return total.view(*inner.shape[:3], -1)


class FoldedResNet:
    """Maps square 8-bit images of side `size` to the channels-last output of the first `stages` stages."""

    def __init__(self, network: ResNet, size: int, stages: int = STAGES) -> None:
        def blocks(chosen: list[nn.Sequential]) -> list[_Block]:
            return [_Block(block) for stage in chosen for block in stage if isinstance(block, Bottleneck)]

        self.stem = _Stem(network, size)
        self.early = blocks(network.stages[:stages][:SINGLE_IMAGE_STAGES])
        self.late = blocks(network.stages[:stages][SINGLE_IMAGE_STAGES:])

    def __call__(self, pixels: Tensor) -> Tensor:
        return _through(self.late, torch.cat([_through(self.early, self.stem(image)) for image in pixels]))


def _through(blocks: list[_Block], maps: Tensor) -> Tensor:
    for block in blocks:
        maps = block(maps)
    return maps
