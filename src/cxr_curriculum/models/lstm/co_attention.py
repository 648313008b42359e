"""Co-Attention (Jing et al. 2018): the sentence LSTM attends to regions and to predicted tags at once."""

import torch
from torch import Tensor, nn

from cxr_curriculum.models.lstm.attending import AttendingHierarchy
from cxr_curriculum.models.lstm.attention import Attention
from cxr_curriculum.models.lstm.base import Blueprint, LstmBatch
from cxr_curriculum.models.lstm.hierarchical import Plan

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

    def extra_loss(self, batch: LstmBatch, plan: Plan, present: Tensor) -> Tensor:
        """Cross-entropy with each report's tags as a distribution. A report without tags adds nothing."""
        assert plan.tags is not None and batch.tags is not None
        truth = batch.tags / batch.tags.sum(1, keepdim=True).clamp(min=1)
        return -(truth * plan.tags.float().log_softmax(1)).sum()
