"""CNN-HLSTM (Krause et al. 2017): a sentence LSTM turns the pooled image into topics and stop decisions."""

from torch import nn

from cxr_curriculum.models.lstm.base import Blueprint, LstmBatch
from cxr_curriculum.models.lstm.hierarchical import HierarchicalModel, Plan
from cxr_curriculum.models.lstm.recurrence import recurrence
from cxr_curriculum.models.lstm.words import recurrent_weight


class CnnHlstm(HierarchicalModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.from_image = nn.Linear(blueprint.width, 4 * blueprint.width)
        self.from_hidden = recurrent_weight(blueprint.width)
        self.topic = nn.Linear(blueprint.width, blueprint.width)
        self.stop = nn.Linear(blueprint.width, 1)

    def plan(self, batch: LstmBatch, sentences: int) -> Plan:
        inputs = self.from_image(self.encode(batch))
        hidden, _ = recurrence(inputs.repeat(sentences, 1), self.from_hidden, [len(inputs)] * sentences)
        hidden = hidden.view(sentences, len(inputs), -1).transpose(0, 1)
        return Plan(self.topic(hidden).tanh(), self.stop(hidden)[..., 0])
