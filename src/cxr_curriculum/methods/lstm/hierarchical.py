"""Models that plan a topic for each sentence, then write each topic's words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.lstm.base import Blueprint, LstmBatch, LstmModel
from cxr_curriculum.methods.lstm.recurrence import fused_recurrence, is_fused, recurrence
from cxr_curriculum.methods.lstm.settings import STATEMENTS
from cxr_curriculum.methods.lstm.words import Lexicon, PackedText, WordDecoder, WordLstm, recurrent_weight
from cxr_curriculum.runtime import registry
from cxr_curriculum.training.protocol import Losses


@dataclass
class Plan:
    topics: Tensor  # (reports, sentences, width)
    stop: Tensor  # (reports, sentences): the logit that a sentence is the last
    attention: Tensor | None = None  # (reports, sentences, regions)
    abnormal: Tensor | None = None  # (reports, sentences): the logit that a sentence is abnormal
    tags: Tensor | None = None  # (reports, tags): logits


class HierarchicalModel(LstmModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lexicon = Lexicon(blueprint)
        self.word_lstm = WordLstm(blueprint.width)
        self.statements = registry.load(STATEMENTS)(blueprint.width, blueprint.vocabulary) if self.reader else None

    def plan(self, batch: LstmBatch, sentences: int) -> Plan:
        raise NotImplementedError

    def extra_loss(self, batch: LstmBatch, plan: Plan, present: Tensor) -> Tensor | float:
        """Further terms of the objective, summed over the batch."""
        return 0.0

    def writers(self, plan: Plan, present: Tensor, batch: LstmBatch | None) -> list[tuple[WordLstm, Tensor]]:
        """Which word LSTM writes which of the present sentences. `batch` is given when its targets may be used."""
        return [(self.word_lstm, torch.arange(int(present.sum()), device=present.device))]

    def forward(self, batch: LstmBatch) -> Losses:
        vocabulary, device = self.blueprint.vocabulary, batch.pooled.device
        reports = [report[: vocabulary.max_sentences] for report in batch.sentences]
        sentences = [sentence[: vocabulary.max_words] for report in reports for sentence in report]
        plan = self.plan(batch, max(map(len, reports)))
        places = torch.arange(plan.stop.shape[1], device=device)
        counts = torch.tensor([len(report) for report in reports], device=device)[:, None]
        present = places < counts
        owners, topics = present.nonzero()[:, 0], plan.topics[present]

        by_sentence = torch.zeros(len(sentences), device=device)
        for lstm, chosen in self.writers(plan, present, batch):
            text = PackedText.of([sentences[number] for number in chosen.tolist()], device)
            hidden = lstm.hidden_states(text, self.lexicon, topics[chosen])
            by_sentence = by_sentence.index_add(0, chosen, self.lexicon.nll(hidden, text))
        if self.statements and batch.findings is not None:
            told = batch.findings[owners].bool()
            by_sentence = self.statements.nll(self.lexicon, sentences, topics, by_sentence, told)
        nll = torch.zeros(len(reports), device=device).index_add(0, owners, by_sentence)
        lengths = torch.tensor([len(sentence) + 1 for sentence in sentences], device=device)
        tokens = lengths.new_zeros(len(reports)).index_add(0, owners, lengths)
        stop = summed_binary_loss(plan.stop[present], (places == counts - 1)[present])
        return Losses(nll, tokens, (nll.sum() + stop + self.extra_loss(batch, plan, present)) / tokens.sum())

    def generate(self, batch: LstmBatch, beam_size: int = 1) -> list[str]:
        vocabulary = self.blueprint.vocabulary
        plan = self.plan(batch, vocabulary.max_sentences)
        last = (plan.stop > 0).long()
        present = last.cumsum(1) - last == 0
        write = partial(self._write, plan, beam_size)
        if self.statements and batch.findings is not None:
            told = batch.findings.bool()
            reports = self.statements.reports(self.lexicon, plan.topics, present, told, write, beam_size)
        else:
            written = iter(write(present))
            reports = [list(islice(written, count)) for count in present.sum(1).tolist()]
        return [" ".join(f"{sentence} ." for sentence in report) for report in reports]

    def _write(self, plan: Plan, beam_size: int, places: Tensor, opening: int = 0) -> list[str]:
        """A sentence for each of the `places`, report by report."""
        vocabulary, topics = self.blueprint.vocabulary, plan.topics[places]
        written: dict[int, Sequence[int]] = {}
        for lstm, chosen in self.writers(plan, places, None):
            sentences = WordDecoder(lstm, self.lexicon, topics[chosen]).write(vocabulary.max_words, beam_size, opening)
            written.update(zip(chosen.tolist(), sentences, strict=True))
        return [vocabulary.decode(written[number]) for number in range(len(topics))]

    def attention(self, batch: LstmBatch) -> list[Tensor]:
        weights = self.plan(batch, max(map(len, batch.sentences))).attention
        if weights is None:
            raise NotImplementedError
        return [rows[: len(report)] for rows, report in zip(weights, batch.sentences, strict=True)]


def summed_binary_loss(logits: Tensor, truth: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits.float(), truth.float(), reduction="sum")


class CnnHlstm(HierarchicalModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.from_image = nn.Linear(blueprint.width, 4 * blueprint.width)
        self.from_hidden = recurrent_weight(blueprint.width)
        self.topic = nn.Linear(blueprint.width, blueprint.width)
        self.stop = nn.Linear(blueprint.width, 1)

    def plan(self, batch: LstmBatch, sentences: int) -> Plan:
        image, layer = self.encode(batch), self.from_image
        sizes = [len(image)] * sentences
        if is_fused(self.from_hidden):
            hidden = fused_recurrence(image.repeat(sentences, 1), layer.weight, layer.bias, self.from_hidden, sizes)
        else:
            hidden, _ = recurrence(layer(image).repeat(sentences, 1), self.from_hidden, sizes)
        hidden = hidden.view(sentences, len(image), -1).transpose(0, 1)
        return Plan(self.topic(hidden).tanh(), self.stop(hidden)[..., 0])
