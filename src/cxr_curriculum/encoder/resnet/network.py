"""A bottleneck ResNet (v1.5) over grey images, with torchvision's parameter names."""

import itertools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxr_curriculum.encoder.interface import STAGES
from cxr_curriculum.encoder.resnet.winograd import WINOGRAD_CHANNELS, WinogradConvolution

EXPANSION = 4
WHITE = 255


def _folded(convolution: nn.Module, norm: nn.Module, maps: Tensor) -> Tensor:
    """Both layers in one pass over (images, height, width, channels). The gradient still reaches each one's weights."""
    assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
    assert norm.running_mean is not None and norm.running_var is not None
    scale, stride = norm.weight * (norm.running_var + norm.eps).rsqrt(), convolution.stride[0]
    # Scaled with the channels last, so that its gradient has the parameter's own strides.
    weight = (convolution.weight.permute(0, 2, 3, 1) * scale[:, None, None, None]).permute(0, 3, 1, 2)
    bias = norm.bias - norm.running_mean * scale
    if convolution.kernel_size == (1, 1):
        return F.linear(maps[:, ::stride, ::stride], weight.permute(0, 2, 3, 1).flatten(1), bias)
    # Transforming the weights at every step pays only where there are many pixels for each.
    if stride == 1 and WINOGRAD_CHANNELS <= len(weight) <= maps[..., 0].numel():
        return WinogradConvolution(weight, bias)(maps)
    return F.conv2d(maps.permute(0, 3, 1, 2), weight, bias, stride, padding=1).permute(0, 2, 3, 1)


class Bottleneck(nn.Module):
    is_tuned = False  # it learns while batch norm keeps its statistics, which a CPU then folds into the weights

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        inner = outputs // EXPANSION
        self.stride = stride
        self.conv1, self.bn1 = nn.Conv2d(inputs, inner, 1, bias=False), nn.BatchNorm2d(inner)
        self.conv2, self.bn2 = nn.Conv2d(inner, inner, 3, stride, padding=1, bias=False), nn.BatchNorm2d(inner)
        self.conv3, self.bn3 = nn.Conv2d(inner, outputs, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if inputs != outputs or stride != 1:
            self.downsample.extend([nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)])

    def forward(self, maps: Tensor) -> Tensor:
        if self.is_tuned and maps.is_cpu:
            maps = maps.permute(0, 2, 3, 1)
            inner = _folded(self.conv2, self.bn2, _folded(self.conv1, self.bn1, maps).relu()).relu()
            shortcut = _folded(self.downsample[0], self.downsample[1], maps) if len(self.downsample) else maps
            return (_folded(self.conv3, self.bn3, inner) + shortcut).relu_().permute(0, 3, 1, 2)
        inner = self.bn1(self.conv1(maps)).relu_()
        inner = self.bn2(self.conv2(inner)).relu_()
        return (self.bn3(self.conv3(inner)) + self.downsample(maps)).relu_()


class ResNet(nn.Module):
    """Maps 8-bit pixels (images, height, width) to feature maps. The weights carry their own normalisation."""

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, channels: int, stem: int, widths: Sequence[int], depths: Sequence[int]) -> None:
        super().__init__()
        self.width = widths[-1]
        self.register_buffer("pixel_mean", torch.zeros(channels))
        self.register_buffer("pixel_std", torch.ones(channels))
        self.conv1, self.bn1 = nn.Conv2d(channels, stem, 7, 2, padding=3, bias=False), nn.BatchNorm2d(stem)
        self.stages: list[nn.Sequential] = []
        for number, (inputs, outputs) in enumerate(itertools.pairwise([stem, *widths])):
            first = Bottleneck(inputs, outputs, stride=2 if number else 1)
            stage = nn.Sequential(first, *(Bottleneck(outputs, outputs, 1) for _ in range(depths[number] - 1)))
            self.add_module(f"layer{number + 1}", stage)
            self.stages.append(stage)

    @classmethod
    def shaped_like(cls, state: Mapping[str, Tensor]) -> "ResNet":
        """A network without storage, of the size that `state` implies. Raises KeyError when that cannot be told."""
        stem, channels = state["conv1.weight"].shape[:2]
        names = [f"layer{number + 1}" for number in range(STAGES)]
        widths = [len(state[f"{name}.0.conv3.weight"]) for name in names]
        depths = [len({key.split(".")[1] for key in state if key.startswith(f"{name}.")}) for name in names]
        with torch.device("meta"):
            return cls(channels, stem, widths, depths)

    def forward(self, pixels: Tensor, stages: int = STAGES) -> Tensor:
        images = (pixels[:, None] / WHITE - self.pixel_mean[:, None, None]) / self.pixel_std[:, None, None]
        maps = self.bn1(self.conv1(images.contiguous(memory_format=torch.channels_last)))
        maps = F.max_pool2d(maps, 3, 2, padding=1).relu()
        for stage in self.stages[:stages]:
            maps = stage(maps)
        return maps
