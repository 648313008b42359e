"""The parts that the two hierarchical models with attention share."""

import torch
from torch import Tensor, nn

from cxr_curriculum.models.lstm.attention import Attention, Regions
from cxr_curriculum.models.lstm.base import Blueprint
from cxr_curriculum.models.lstm.hierarchical import HierarchicalModel


class AttendingHierarchy(HierarchicalModel):
    """The sentence LSTM starts from the pooled image, and attends to the regions before each sentence."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        width = blueprint.width
        self.regions = Regions(blueprint)
        self.look = Attention(width, max(1, width // 4))
        self.first_state = nn.Linear(width, 2 * width)
        self.sentence_lstm = nn.LSTMCell(width, width)
        self.stop = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, 1))

    def start(self, image: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = self.first_state(image).chunk(2, 1)
        return hidden.tanh(), cell

    def stop_logits(self, hiddens: Tensor) -> Tensor:
        """From each sentence's state and the one before. `hiddens` begins with the first state."""
        return self.stop(torch.cat([hiddens[:, :-1], hiddens[:, 1:]], -1))[..., 0]
