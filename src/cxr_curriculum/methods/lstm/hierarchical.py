"""Models that plan a topic for each sentence, then write each topic's words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.lstm.base import Blueprint, LstmBatch, LstmModel
from cxr_curriculum.methods.lstm.recurrence import fused_recurrence, is_fused, recurrence
from cxr_curriculum.methods.lstm.settings import STATEMENTS
from cxr_curriculum.methods.lstm.words import (
    Lexicon,
    PackedText,
    ScoredText,
    WordDecoder,
    WordLstm,
    recurrent_weight,
    without_end,
)
from cxr_curriculum.runtime import registry
from cxr_curriculum.training.protocol import Losses, Samples, Tokens

Written = list[tuple[Tensor, ScoredText]]  # each word LSTM's texts, after their numbers among the batch's sentences


@dataclass
class Plan:
    topics: Tensor  # (reports, sentences, width)
    stop: Tensor  # (reports, sentences): the logit that a sentence is the last
    attention: Tensor | None = None  # (reports, sentences, regions)
    abnormal: Tensor | None = None  # (reports, sentences): the logit that a sentence is abnormal
    tags: Tensor | None = None  # (reports, tags): logits

    def repeated(self, count: int) -> "Plan":
        """What is needed to write, `count` times for each report."""
        topics, stop = self.topics.repeat_interleave(count, 0), self.stop.repeat_interleave(count, 0)
        return Plan(topics, stop, abnormal=None if self.abnormal is None else self.abnormal.repeat_interleave(count, 0))

    @property
    def present(self) -> Tensor:
        """The places up to each report's first decision to stop."""
        last = (self.stop > 0).long()
        return last.cumsum(1) - last == 0


@dataclass
class Drawn:
    """A hierarchical model's choices. Of the decisions, which are logits with noise, only the signs count."""

    stop: Tensor
    abnormal: Tensor | None
    sentences: list[list[int]]  # report by report


class HierarchicalModel(LstmModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lexicon = Lexicon(blueprint)
        self.word_lstm = WordLstm(blueprint.width)
        self.statements = registry.load(STATEMENTS)(blueprint.width, blueprint.vocabulary) if self.told else None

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

        by_sentence, written = torch.zeros(len(sentences), device=device), []
        for lstm, chosen in self.writers(plan, present, batch):
            text = PackedText.of([sentences[number] for number in chosen.tolist()], device)
            scored = self.lexicon.scored(lstm.hidden_states(text, self.lexicon, topics[chosen]), text)
            by_sentence = by_sentence.index_add(0, chosen, scored.by_text)
            written.append((chosen, scored))
        stated: Written = []
        if self.statements and batch.findings is not None:
            told = batch.findings[owners].bool()
            by_sentence, stated = self.statements.nll(self.lexicon, sentences, topics, by_sentence, told)
        nll = torch.zeros(len(reports), device=device).index_add(0, owners, by_sentence)
        lengths = torch.tensor([len(sentence) + 1 for sentence in sentences], device=device)
        tokens = lengths.new_zeros(len(reports)).index_add(0, owners, lengths)
        stop = summed_binary_loss(plan.stop[present], (places == counts - 1)[present])
        objective = (nll.sum() + stop + self.extra_loss(batch, plan, present)) / tokens.sum()
        return Losses(nll, tokens, objective, partial(self._tokens, written, stated, present))

    def _tokens(self, plain: Written, stated: Written, present: Tensor) -> Tokens:
        """A sentence that states a told finding has the tokens of that statement, in place of its plain ones."""
        for statements, _ in stated:
            plain = [(numbers.masked_fill(torch.isin(numbers, statements), -1), each) for numbers, each in plain]
        parts = [(each.nll, each.logits, each.text.targets, own[each.text.texts]) for own, each in plain + stated]
        columns = list(map(torch.cat, zip(*parts, strict=True)))
        nll, logits, ids, numbers = [column[columns[-1] >= 0] for column in columns] if stated else columns
        reports, sentences = present.nonzero()[numbers].unbind(1)
        return Tokens(nll, logits, ids, reports, sentences, self.lexicon.spell)

    def generate(self, batch: LstmBatch, beam_size: int = 1) -> list[str]:
        vocabulary = self.blueprint.vocabulary
        plan = self.plan(batch, vocabulary.max_sentences)
        present, write = plan.present, partial(self._write, plan, beam_size)
        if self.statements and batch.findings is not None:
            told = batch.findings.bool()
            reports = self.statements.reports(self.lexicon, plan.topics, present, told, write, beam_size)
        else:
            reports = _by_report(write(present), present)
        return list(map(_text, reports))

    @torch.no_grad()
    def sample(self, batch: LstmBatch, count: int, temperature: float) -> Samples:
        """Where to stop is drawn too, and so is which word LSTM writes a sentence."""
        vocabulary = self.blueprint.vocabulary
        plan = self.plan(batch, vocabulary.max_sentences).repeated(count)
        plan.stop = _decided(plan.stop, temperature)
        plan.abnormal = None if plan.abnormal is None else _decided(plan.abnormal, temperature)
        drawn = self._decoded(plan, plan.present, lambda decoder: decoder.draw(vocabulary.max_words, temperature))
        reports = _by_report([vocabulary.decode(without_end(tokens)) for tokens in drawn], plan.present)
        return Samples(list(map(_text, reports)), Drawn(plan.stop, plan.abnormal, drawn))

    def log_probabilities(self, batch: LstmBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        drawn: Drawn = samples.choices
        plan = self.plan(batch, drawn.stop.shape[1]).repeated(len(samples.reports) // len(batch.pooled))
        decided = Plan(plan.topics, drawn.stop, abnormal=drawn.abnormal)
        present = decided.present
        owners, topics = present.nonzero()[:, 0], plan.topics[present]
        # At the last place a report ends whatever it decides.
        parts = [_decisions(plan.stop, drawn.stop, present[:, :-1], temperature)]
        if plan.abnormal is not None and drawn.abnormal is not None:
            parts.append(_decisions(plan.abnormal, drawn.abnormal, present, temperature))
        for lstm, chosen in self.writers(decided, present, None):
            states = partial(lstm.hidden_states, lexicon=self.lexicon, condition=topics[chosen])
            sentences = [drawn.sentences[number] for number in chosen.tolist()]
            values, texts = self.lexicon.log_probabilities(states, sentences, temperature)
            parts.append((values, owners[chosen][texts]))
        return torch.cat([values for values, _ in parts]), torch.cat([whose for _, whose in parts])

    def _write(self, plan: Plan, beam_size: int, places: Tensor, opening: int = 0) -> list[str]:
        """A sentence for each of the `places`, report by report."""
        vocabulary = self.blueprint.vocabulary
        written = self._decoded(plan, places, lambda decoder: decoder.write(vocabulary.max_words, beam_size, opening))
        return list(map(vocabulary.decode, written))

    def _decoded(self, plan: Plan, places: Tensor, decode: Callable[[WordDecoder], list[list[int]]]) -> list[list[int]]:
        topics = plan.topics[places]
        written: dict[int, list[int]] = {}
        for lstm, chosen in self.writers(plan, places, None):
            written.update(zip(chosen.tolist(), decode(WordDecoder(lstm, self.lexicon, topics[chosen])), strict=True))
        return [written[number] for number in range(len(topics))]

    def attention(self, batch: LstmBatch) -> list[Tensor]:
        weights = self.plan(batch, max(map(len, batch.sentences))).attention
        if weights is None:
            raise NotImplementedError
        return [rows[: len(report)] for rows, report in zip(weights, batch.sentences, strict=True)]


def _by_report(sentences: Sequence[str], present: Tensor) -> list[list[str]]:
    waiting = iter(sentences)
    return [list(islice(waiting, count)) for count in present.sum(1).tolist()]


def _text(report: Sequence[str]) -> str:
    return " ".join(f"{sentence} ." for sentence in report)


def _decided(logits: Tensor, temperature: float) -> Tensor:
    """With logistic noise, so that each is positive with the probability sigmoid(logit / temperature)."""
    return logits + temperature * torch.rand_like(logits, dtype=torch.float32).logit() if temperature else logits


def _decisions(logits: Tensor, decided: Tensor, made: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """The log-probability of each decision that was `made`, and its report."""
    places = made.nonzero().unbind(1)
    return functional.logsigmoid(logits.where(decided > 0, -logits)[places].float() / temperature), places[0]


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
