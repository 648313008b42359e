"""Models that write a whole report with one LSTM, full stops being words."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from cxr_curriculum.methods.lstm.base import Blueprint, LstmBatch, LstmModel
from cxr_curriculum.methods.lstm.recurrence import cell_step
from cxr_curriculum.methods.lstm.vocabulary import FULL_STOP
from cxr_curriculum.methods.lstm.words import Lexicon, PackedText, WordDecoder, WordLstm, without_end
from cxr_curriculum.training.protocol import Losses, Samples


def joined(report: Sequence[Sequence[int]]) -> list[int]:
    return [token for sentence in report for token in (*sentence, FULL_STOP)]


def repeated(rows: Tensor, count: int) -> Tensor:
    return rows if count == 1 else rows.repeat_interleave(count, 0)


class FlatModel(LstmModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lexicon = Lexicon(blueprint)

    def states(self, batch: LstmBatch, text: PackedText, count: int = 1) -> Tensor:
        """For each packed token, the vector that the next word is read from. Each example has `count` texts."""
        raise NotImplementedError

    def decoder(self, batch: LstmBatch) -> WordDecoder:
        raise NotImplementedError

    def forward(self, batch: LstmBatch) -> Losses:
        reports = [joined(report)[: self.blueprint.vocabulary.max_tokens] for report in batch.sentences]
        text = PackedText.of(reports, batch.pooled.device)
        return self.lexicon.report_losses(self.states(batch, text), text, reports)

    def generate(self, batch: LstmBatch, beam_size: int = 1) -> list[str]:
        vocabulary = self.blueprint.vocabulary
        return [vocabulary.decode(tokens) for tokens in self.decoder(batch).write(vocabulary.max_tokens, beam_size)]

    @torch.no_grad()
    def sample(self, batch: LstmBatch, count: int, temperature: float) -> Samples:
        vocabulary, decoder = self.blueprint.vocabulary, self.decoder(batch)
        decoder.select(decoder.rows.repeat_interleave(count))
        drawn = decoder.draw(vocabulary.max_tokens, temperature)
        return Samples([vocabulary.decode(without_end(tokens)) for tokens in drawn], drawn)

    def log_probabilities(self, batch: LstmBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        states = partial(self.states, batch, count=len(samples.reports) // len(batch.pooled))
        return self.lexicon.log_probabilities(states, samples.choices, temperature)


class Nic(FlatModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lstm = WordLstm(blueprint.width, conditioned=False)

    def _after_image(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return cell_step(self.lstm.from_word(image).float(), torch.zeros_like(image, dtype=torch.float32))

    def states(self, batch: LstmBatch, text: PackedText, count: int = 1) -> Tensor:
        image = repeated(self.encode(batch), count)
        return self.lstm.hidden_states(text, self.lexicon, None, self._after_image(image))

    def decoder(self, batch: LstmBatch) -> WordDecoder:
        image = self.encode(batch)
        return WordDecoder(self.lstm, self.lexicon, image, self._after_image(image))
