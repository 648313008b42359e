"""Winograd's F(4×4, 3×3) convolution, which takes a quarter of the multiplications (Lavin and Gray, 2016)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

WINOGRAD_CHANNELS = 128  # with fewer, the transforms cost more than they save
TILE = 4
WINDOW = 6

# The three transforms for the points 0, 1, -1, 2, -2 and infinity.
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
# The output transform adds the product at the point (1, 1) once to every pixel of a tile.
_EVERY_PIXEL = WINDOW + 1


def _on_both_axes(transform: list[list[int]]) -> Tensor:
    matrix = torch.tensor(transform, dtype=torch.float32)
    return torch.kron(matrix, matrix)


class WinogradConvolution:
    """Stride 1 and padding 1, on maps of shape (images, height, width, channels)."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        outputs, inputs = weight.shape[:2]
        taps = weight.permute(2, 3, 1, 0).reshape(9, -1)
        self.kernels = (_on_both_axes(_KERNEL_TIMES_24) @ taps).div_(24**2).view(-1, inputs, outputs)
        self.bias = bias
        self.into, self.back = _on_both_axes(_INPUT), _on_both_axes(_OUTPUT)

    def __call__(self, maps: Tensor) -> Tensor:
        images, height, width, channels = maps.shape
        rows, columns = math.ceil(height / TILE), math.ceil(width / TILE)
        padded = F.pad(maps, (0, 0, 1, columns * TILE + 1 - width, 1, rows * TILE + 1 - height))
        windows = padded.unfold(1, WINDOW, TILE).unfold(2, WINDOW, TILE).permute(4, 5, 0, 1, 2, 3)
        transformed = self.into @ windows.reshape(WINDOW**2, -1)
        products = torch.bmm(transformed.view(WINDOW**2, -1, channels), self.kernels)
        products[_EVERY_PIXEL] += self.bias
        tiles = (self.back @ products.flatten(1)).view(TILE, TILE, images, rows, columns, -1)
        whole = tiles.permute(2, 3, 0, 4, 1, 5).reshape(images, rows * TILE, columns * TILE, -1)
        return whole[:, :height, :width]
