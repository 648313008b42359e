"""The two hierarchical models with attention: HLSTM+att+Dual and Co-Attention."""

import torch
from torch import Tensor, nn

from cxr_curriculum.methods.lstm.attention import Attention, Regions
from cxr_curriculum.methods.lstm.base import Blueprint, LstmBatch
from cxr_curriculum.methods.lstm.hierarchical import HierarchicalModel, Plan, summed_binary_loss
from cxr_curriculum.methods.lstm.words import WordLstm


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
        """Each sentence's logit of being the last, from its state and the one before. `hiddens` has the first too."""
        return self.stop(torch.cat([hiddens[:, :-1], hiddens[:, 1:]], -1))[..., 0]


class HlstmAttDual(AttendingHierarchy):
    """HLSTM+att+Dual: normal and abnormal sentences each have their own word LSTM."""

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

    def extra_loss(self, batch: LstmBatch, plan: Plan, present: Tensor) -> Tensor | float:
        assert plan.abnormal is not None
        return summed_binary_loss(plan.abnormal[present], self._truth(batch, present)) if batch.abnormal else 0.0

    def writers(self, plan: Plan, present: Tensor, batch: LstmBatch | None) -> list[tuple[WordLstm, Tensor]]:
        assert plan.abnormal is not None
        abnormal = self._truth(batch, present) if batch and batch.abnormal else plan.abnormal[present] > 0
        shares = [(self.word_lstm, ~abnormal), (self.abnormal_word_lstm, abnormal)]
        return [(lstm, chosen.nonzero()[:, 0]) for lstm, chosen in shares if chosen.any()]


TOP_TAGS = 10


class CoAttention(AttendingHierarchy):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        width = blueprint.width
        self.tag_classifier = nn.Linear(width, len(blueprint.tags))
        self.tag_embedding = nn.Embedding(len(blueprint.tags), width)
        self.look_at_tags = Attention(width, max(1, width // 4))
        self.joint_context = nn.Linear(2 * width, width)
        self.topic = nn.Linear(2 * width, width)

    def plan(self, batch: LstmBatch, sentences: int) -> Plan:
        image, regions = self.encode(batch), self.regions(batch)
        tag_logits = self.tag_classifier(image)
        tags = self.tag_embedding(tag_logits.topk(min(TOP_TAGS, tag_logits.shape[1])).indices)
        region_keys, tag_keys = self.look.key(regions), self.look_at_tags.key(tags)
        states, contexts, attention = [self.start(image)], [], []
        for _ in range(sentences):
            visual, weights = self.look.attend(region_keys, regions, states[-1][0])
            semantic, _ = self.look_at_tags.attend(tag_keys, tags, states[-1][0])
            contexts.append(self.joint_context(torch.cat([visual, semantic], 1)))
            states.append(self.sentence_lstm(contexts[-1], states[-1]))
            attention.append(weights)
        hiddens = torch.stack([hidden for hidden, _ in states], 1)
        topics = self.topic(torch.cat([hiddens[:, 1:], torch.stack(contexts, 1)], -1)).tanh()
        return Plan(topics, self.stop_logits(hiddens), torch.stack(attention, 1), tags=tag_logits)

    def extra_loss(self, batch: LstmBatch, plan: Plan, present: Tensor) -> Tensor | float:
        """Cross-entropy with each report's tags as a distribution. A report without tags adds nothing."""
        assert plan.tags is not None
        if batch.tags is None:  # outside training
            return 0.0
        truth = batch.tags / batch.tags.sum(1, keepdim=True).clamp(min=1)
        return -(truth * plan.tags.float().log_softmax(1)).sum()
