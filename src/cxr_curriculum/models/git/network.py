"""GIT (Wang et al., 2022): the same weights and logits as transformers' GitForCausalLM."""

import torch
from torch import Tensor, nn

from cxr_curriculum.models.git.architecture import Architecture
from cxr_curriculum.models.git.decoder import TextDecoder
from cxr_curriculum.models.git.vision import VisionEncoder


class Git(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        vision = shape.vision_config
        self.shape = shape
        self.vision = VisionEncoder(vision)
        self.temporal = nn.ParameterList(
            0.5 * torch.randn(1, 1, vision.hidden_size) for _ in range(shape.num_image_with_embedding or 0)
        )
        self.projection = nn.Sequential(
            nn.Linear(vision.hidden_size, shape.hidden_size), nn.LayerNorm(shape.hidden_size, vision.layer_norm_eps)
        )
        self.decoder = TextDecoder(shape)
        self.output = nn.Linear(shape.hidden_size, shape.vocab_size)
        for table in (self.decoder.words, self.decoder.positions):
            nn.init.normal_(table.weight, std=0.02)

    def see(self, pixels: Tensor, views: Tensor) -> Tensor:
        """Visual tokens, (examples, views × tokens, width). `views` picks each example's images from `pixels`."""
        if views.shape[1] != self.shape.views:
            raise ValueError(f"This GIT takes {self.shape.views} view(s) of a study, and was given {views.shape[1]}.")
        tokens = self.vision(pixels).index_select(0, views.flatten()).unflatten(0, views.shape)
        if self.temporal:
            tokens = tokens + torch.cat(list(self.temporal))
        return tokens.flatten(1, 2)
