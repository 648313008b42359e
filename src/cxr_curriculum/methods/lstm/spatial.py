"""Spatial and adaptive attention (Lu et al. 2017): the LSTM's current state attends over the regions."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from cxr_curriculum.methods.lstm.attention import Attention, Regions
from cxr_curriculum.methods.lstm.base import Blueprint, LstmBatch
from cxr_curriculum.methods.lstm.flat import FlatModel, joined, repeated
from cxr_curriculum.methods.lstm.recurrence import previous_states
from cxr_curriculum.methods.lstm.words import PackedText, Step, WordDecoder, WordLstm

ATTENTION_WIDTH = 49  # Lu et al. make it the number of an image's regions


@dataclass
class EncodedImages:
    image: Tensor
    regions: Tensor
    keys: Tensor


class SpatialAttention(FlatModel):
    reads_cells = False

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lstm = WordLstm(blueprint.width)
        self.regions = Regions(blueprint)
        self.look = Attention(blueprint.width, ATTENTION_WIDTH)
        self.mix = nn.Linear(blueprint.width, blueprint.width)

    def context(self, encoded: EncodedImages, step: Step, scores: Tensor) -> tuple[Tensor, Tensor]:
        """For each token, the regions' weights, and whatever its context holds besides the regions."""
        return scores.softmax(-1), scores.new_zeros(())

    def _encode_images(self, batch: LstmBatch, count: int = 1) -> EncodedImages:
        regions = self.regions(batch)
        return EncodedImages(*(repeated(each, count) for each in (self.encode(batch), regions, self.look.key(regions))))

    def _read(self, encoded: EncodedImages, step: Step, places: Tensor) -> tuple[Tensor, Tensor]:
        """The output states and attention weights. A token's row and place are its cell in a padded grid."""
        scores = self.look(encoded.keys.index_select(0, step.rows), step.hidden[:, None])[:, 0]
        weights, rest = self.context(encoded, step, scores)
        # One batched product over the grid, so that no token needs a copy of its report's regions.
        grid = weights.new_zeros(len(encoded.regions), int(places.max()) + 1, weights.shape[1])
        seen = (grid.index_put((step.rows, places), weights) @ encoded.regions)[step.rows, places]
        return self.mix(seen + rest + step.hidden).tanh(), weights

    def _teacher_forced(self, batch: LstmBatch, text: PackedText, count: int = 1) -> tuple[Tensor, Tensor]:
        encoded = self._encode_images(batch, count)
        read = text, self.lexicon, encoded.image
        hidden, cell = self.lstm(*read) if self.reads_cells else (self.lstm.hidden_states(*read), None)
        previous = previous_states(hidden, torch.zeros_like(hidden[: text.count]), text.sizes)
        return self._read(
            encoded, Step(text.texts, text.distinct_inputs[text.inputs], previous, hidden, cell), text.positions
        )

    def states(self, batch: LstmBatch, text: PackedText, count: int = 1) -> Tensor:
        return self._teacher_forced(batch, text, count)[0]

    def decoder(self, batch: LstmBatch) -> WordDecoder:
        encoded = self._encode_images(batch)

        def readout(step: Step) -> Tensor:
            # A report's beams are neighbours, so a beam's place is its distance from the first of them.
            places = torch.arange(len(step.rows), device=step.rows.device) - torch.searchsorted(step.rows, step.rows)
            return self._read(encoded, step, places)[0]

        return WordDecoder(self.lstm, self.lexicon, encoded.image, readout=readout)

    def attention(self, batch: LstmBatch) -> list[Tensor]:
        text = PackedText.of([joined(report) for report in batch.sentences], batch.pooled.device)
        weights = self._teacher_forced(batch, text)[1]
        maps = []
        for row, report in enumerate(batch.sentences):
            by_sentence = weights[text.texts == row][:-1].split([len(sentence) + 1 for sentence in report])
            maps.append(torch.stack([words.mean(0) for words in by_sentence]))
        return maps


class AdaptiveAttention(SpatialAttention):
    reads_cells = True  # for its sentinel

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.gate_from_word = nn.Linear(blueprint.width, blueprint.width)
        self.gate_from_image = nn.Linear(blueprint.width, blueprint.width, bias=False)
        self.gate_from_hidden = nn.Linear(blueprint.width, blueprint.width, bias=False)
        self.sentinel_key = nn.Linear(blueprint.width, ATTENTION_WIDTH)

    def context(self, encoded: EncodedImages, step: Step, scores: Tensor) -> tuple[Tensor, Tensor]:
        gate = (
            self.gate_from_word(self.lexicon.embedding(step.words))
            + self.gate_from_image(encoded.image).index_select(0, step.rows)
            + self.gate_from_hidden(step.previous_hidden)
        )
        assert step.cell is not None
        sentinel = gate.sigmoid() * step.cell.tanh()
        sentinel_score = self.look(self.sentinel_key(sentinel)[:, None], step.hidden[:, None])[:, 0]
        weights = torch.cat([scores, sentinel_score], 1).softmax(-1)
        return weights[:, :-1], weights[:, -1:] * sentinel
