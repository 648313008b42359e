"""NIC (Vinyals et al. 2015): the image is the LSTM's first input, and is not shown again."""

import torch
from torch import Tensor

from cxr_curriculum.models.lstm.base import Blueprint, LstmBatch
from cxr_curriculum.models.lstm.flat import FlatModel
from cxr_curriculum.models.lstm.recurrence import cell_step
from cxr_curriculum.models.lstm.words import PackedText, WordDecoder, WordLstm


class Nic(FlatModel):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.lstm = WordLstm(blueprint.width, conditioned=False)

    def _after_image(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return cell_step(self.lstm.from_word(image).float(), torch.zeros_like(image, dtype=torch.float32))

    def states(self, batch: LstmBatch, text: PackedText) -> Tensor:
        return self.lstm(text, self.lexicon, None, self._after_image(self.encode(batch)))[0]

    def decoder(self, batch: LstmBatch) -> WordDecoder:
        image = self.encode(batch)
        return WordDecoder(self.lstm, self.lexicon, image, self._after_image(image))
