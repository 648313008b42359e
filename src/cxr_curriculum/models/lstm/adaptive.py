"""Adaptive attention (Lu et al. 2017): a sentinel, gated from the cell, competes with the regions."""

import torch
from torch import Tensor, nn

from cxr_curriculum.models.lstm.base import Blueprint
from cxr_curriculum.models.lstm.spatial import ATTENTION_WIDTH, Scene, SpatialAttention
from cxr_curriculum.models.lstm.words import Step


class AdaptiveAttention(SpatialAttention):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.gate_from_word = nn.Linear(blueprint.width, blueprint.width)
        self.gate_from_image = nn.Linear(blueprint.width, blueprint.width, bias=False)
        self.gate_from_hidden = nn.Linear(blueprint.width, blueprint.width, bias=False)
        self.sentinel_key = nn.Linear(blueprint.width, ATTENTION_WIDTH)

    def context(self, scene: Scene, step: Step, scores: Tensor) -> tuple[Tensor, Tensor]:
        gate = (
            self.gate_from_word(self.lexicon.embedding(step.words))
            + self.gate_from_image(scene.image).index_select(0, step.rows)
            + self.gate_from_hidden(step.previous_hidden)
        )
        sentinel = gate.sigmoid() * step.cell.tanh()
        sentinel_score = self.look(self.sentinel_key(sentinel)[:, None], step.hidden[:, None])[:, 0]
        weights = torch.cat([scores, sentinel_score], 1).softmax(-1)
        return weights[:, :-1], weights[:, -1:] * sentinel
