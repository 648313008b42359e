"""GIT's image encoders: CLIP's vision transformer on 8-bit grey images, or one layer on a frozen encoder's grids."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.git.architecture import VisionArchitecture
from cxr_curriculum.methods.git.packing import attend

CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_STD = (0.26862954, 0.26130258, 0.27577711)
QUICK_GELU = 1.702


class PatchEmbedding(nn.Module):
    """CLIP's normalisation and its convolution over three equal channels, folded into one product on grey."""

    mean: Tensor
    std: Tensor

    def __init__(self, shape: VisionArchitecture) -> None:
        super().__init__()
        self.size, self.patch = shape.image_size, shape.patch_size
        self.weight = nn.Parameter(0.02 * torch.randn(shape.hidden_size, 3, self.patch, self.patch))
        self.register_buffer("mean", torch.tensor(CLIP_MEAN)[:, None], persistent=False)
        self.register_buffer("std", torch.tensor(CLIP_STD)[:, None], persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        grey = pixels.float()
        if grey.shape[-1] != self.size:
            grey = functional.adaptive_avg_pool2d(grey, self.size)
        patches = grey.unfold(1, self.patch, self.patch).unfold(2, self.patch, self.patch).flatten(3).flatten(1, 2)
        weight = self.weight.flatten(2) / self.std
        # Centred on mid-grey, so that the bias is small and bf16 loses nothing to cancellation.
        return functional.linear(patches / 255 - 0.5, weight.sum(1), (weight * (0.5 - self.mean)).sum((1, 2)))


class VisionLayer(nn.Module):
    def __init__(self, shape: VisionArchitecture) -> None:
        super().__init__()
        width = shape.hidden_size
        self.heads, self.dropout = shape.num_attention_heads, shape.attention_dropout
        self.attention_norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.feed_forward_norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.expand = nn.Linear(width, shape.intermediate_size)
        self.contract = nn.Linear(shape.intermediate_size, width)

    def forward(self, states: Tensor) -> Tensor:
        query, key, value = self.query_key_value(self.attention_norm(states)).chunk(3, -1)
        attended = attend(query, key, value, self.heads, dropout=self.dropout if self.training else 0.0)
        states = states + self.attention_output(attended)
        # x·sigmoid(ax) = silu(ax) / a. Scaling on the narrow side leaves one pass over the widest tensor, not three.
        scaled = QUICK_GELU * self.feed_forward_norm(states)
        wide = functional.silu(functional.linear(scaled, self.expand.weight, QUICK_GELU * self.expand.bias))
        return states.add(
            functional.linear(wide, self.contract.weight, QUICK_GELU * self.contract.bias), alpha=1 / QUICK_GELU
        )


class VisionEncoder(nn.Module):
    def __init__(self, shape: VisionArchitecture) -> None:
        super().__init__()
        width = shape.hidden_size
        self.patches = PatchEmbedding(shape)
        self.class_token = nn.Parameter(0.02 * torch.randn(width))
        # As large as the patches' embeddings: a short training from scratch cannot grow them out of the noise.
        self.positions = nn.Parameter(0.5 * torch.randn(shape.tokens, width))
        self.input_norm = nn.LayerNorm(width, shape.layer_norm_eps)
        self.layers = nn.Sequential(*(VisionLayer(shape) for _ in range(shape.num_hidden_layers)))
        self.output_norm = nn.LayerNorm(width, shape.layer_norm_eps)

    def forward(self, pixels: Tensor) -> Tensor:
        """(images, side, side) uint8 to (images, tokens, width)."""
        states = torch.cat([self.class_token.expand(len(pixels), 1, -1), self.patches(pixels)], 1) + self.positions
        return self.output_norm(self.layers(self.input_norm(states)))


class GridTower(nn.Module):
    """A token for each cell. Radiographs' grids are nearly alike, so it reads how each differs from its view's mean."""

    mean: Tensor
    scale: Tensor

    def __init__(self, views: int, cells: int, channels: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(views, cells, channels))
        self.register_buffer("scale", torch.ones(views, cells, channels))
        self.embed = nn.Linear(channels, width)
        self.positions = nn.Parameter(0.5 * torch.randn(cells, width))

    def fit(self, grids: Tensor) -> None:
        """Standardise by training `grids`, (examples, views, cells, channels). A floor keeps quiet channels quiet."""
        variance = grids.var(0, correction=0)
        self.mean.copy_(grids.mean(0))
        self.scale.copy_((variance + 0.1 * variance.mean() + 1e-12).sqrt())

    def forward(self, grids: Tensor) -> Tensor:
        """(examples, views, cells, channels) to (examples, views, cells, width)."""
        return self.embed((grids.float() - self.mean) / self.scale) + self.positions
