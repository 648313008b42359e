"""HLSTM+att+Dual (Harzig et al. 2019): each topic goes to a normal or an abnormal word LSTM."""

import torch
from torch import Tensor, nn

from cxr_curriculum.models.lstm.attending import AttendingHierarchy
from cxr_curriculum.models.lstm.base import Blueprint, LstmBatch
from cxr_curriculum.models.lstm.hierarchical import Plan, summed_binary_loss
from cxr_curriculum.models.lstm.words import WordLstm


class HlstmAttDual(AttendingHierarchy):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.topic = nn.Linear(blueprint.width, blueprint.width)
        self.abnormal = nn.Linear(blueprint.width, 1)
        self.abnormal_word_lstm = WordLstm(blueprint.width)

    def plan(self, batch: LstmBatch, sentences: int) -> Plan:
        regions = self.regions(batch)
        keys = self.look.key(regions)
        states, attention = [self.start(self.encode(batch))], []
        for _ in range(sentences):
            context, weights = self.look.attend(keys, regions, states[-1][0])
            states.append(self.sentence_lstm(context, states[-1]))
            attention.append(weights)
        hiddens = torch.stack([hidden for hidden, _ in states], 1)
        topics, abnormal = self.topic(hiddens[:, 1:]).relu(), self.abnormal(hiddens[:, 1:])[..., 0]
        return Plan(topics, self.stop_logits(hiddens), torch.stack(attention, 1), abnormal=abnormal)

    def _truth(self, batch: LstmBatch, present: Tensor) -> Tensor:
        flags = [flag for report in batch.abnormal for flag in report[: present.shape[1]]]
        return torch.tensor(flags, device=present.device)

    def extra_loss(self, batch: LstmBatch, plan: Plan, present: Tensor) -> Tensor:
        assert plan.abnormal is not None
        return summed_binary_loss(plan.abnormal[present], self._truth(batch, present))

    def writers(self, plan: Plan, present: Tensor, batch: LstmBatch | None) -> list[tuple[WordLstm, Tensor]]:
        assert plan.abnormal is not None
        abnormal = plan.abnormal[present] > 0 if batch is None else self._truth(batch, present)
        shares = [(self.word_lstm, ~abnormal), (self.abnormal_word_lstm, abnormal)]
        return [(lstm, chosen.nonzero()[:, 0]) for lstm, chosen in shares if chosen.any()]
