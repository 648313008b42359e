"""Models that write a whole report with one LSTM, full stops being words."""

from collections.abc import Sequence

from torch import Tensor

from cxr_curriculum.models.lstm.base import Blueprint, LstmBatch, LstmModel
from cxr_curriculum.models.lstm.words import Lexicon, PackedText, WordDecoder, flat_losses
from cxr_curriculum.models.protocol import Losses
from cxr_curriculum.text.vocabulary import FULL_STOP


def joined(report: Sequence[Sequence[int]]) -> list[int]:
    return [token for sentence in report for token in (*sentence, FULL_STOP)]


class FlatModel(LstmModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lexicon = Lexicon(blueprint)

    def states(self, batch: LstmBatch, text: PackedText) -> Tensor:
        """For each packed token, the vector that the next word is read from."""
        raise NotImplementedError

    def decoder(self, batch: LstmBatch) -> WordDecoder:
        raise NotImplementedError

    def forward(self, batch: LstmBatch) -> Losses:
        reports = [joined(report)[: self.blueprint.vocabulary.max_tokens] for report in batch.sentences]
        text = PackedText.of(reports, batch.pooled.device)
        nll = self.lexicon.nll(self.states(batch, text), text)
        return flat_losses(nll, reports)

    def generate(self, batch: LstmBatch, beam_size: int = 1) -> list[str]:
        vocabulary = self.blueprint.vocabulary
        return [vocabulary.decode(tokens) for tokens in self.decoder(batch).write(vocabulary.max_tokens, beam_size)]
