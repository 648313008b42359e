"""What the model reads: a study's images, its previous one's, the question, and the report as the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.data.imaging.augmentation import augmented, draw_chances
from cxr_curriculum.methods.vlm.chat import Chat, Prompt
from cxr_curriculum.methods.vlm.settings import Stage, VlmStart
from cxr_curriculum.methods.vlm.tower import Tower
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.protocol import Examples


@dataclass
class VlmBatch:
    prompts: list[Prompt]
    answers: list[np.ndarray]
    features: list[Tensor]  # of each example: (images, values)
    stage: Stage = "features"  # that its images are at

    def of(self, rows: Sequence[int] | np.ndarray) -> "VlmBatch":
        prompts, answers = [self.prompts[row] for row in rows], [self.answers[row] for row in rows]
        return VlmBatch(prompts, answers, [self.features[row] for row in rows], self.stage)


def question(chat: Chat, start: VlmStart, example: dict[str, Any]) -> str:
    """A line for each thing that is known, and then the instruction."""
    limits = start.text
    lines = {
        "Previous report": start.prior and chat.plain(example.get("prior_report") or "", limits.prior_tokens),
        "Indication": start.context and chat.plain(example.get("context") or "", limits.context_tokens),
        "Labels": example.get("told"),
    }
    return "".join(f"{name}: {text}\n" for name, text in lines.items() if text) + chat.plain(limits.instruction)


class VlmSplit(Examples):
    """One split's examples, tokenised once and served in batches. `features` and `pixels` go by image."""

    def __init__(self, table: pl.DataFrame, features: Any, pixels: Any, tower: Tower, start: VlmStart) -> None:
        super().__init__(table)
        self.features, self.pixels, self.tower, self.start, chat = features, pixels, tower, start, tower.chat
        self.images: list[list[int]] = []
        self.prompts: list[Prompt] = []
        for example in table.select(pl.exclude("sentences")).iter_rows(named=True):
            own, previous = example["images"], (start.prior and example.get("prior_images")) or []
            self.images.append(own + previous)
            self.prompts.append(chat.prompt(question(chat, start, example), (len(own), len(previous))))
        whole, limit = list(map(chat.answer, self.references)), start.text.report_tokens
        self.answers = [answer[:limit] for answer in whole]  # one that is cut is not taught to end there
        self.cut = sum(len(answer) > limit for answer in whole)

    def _shown(self, rows: np.ndarray) -> list[int]:
        return [image for row in rows for image in self.images[row]]

    def _batch(self, rows: np.ndarray, images: np.ndarray, stage: Stage, device: torch.device) -> VlmBatch:
        features = send(images, device).split([len(self.images[row]) for row in rows])
        return VlmBatch([self.prompts[row] for row in rows], [self.answers[row] for row in rows], list(features), stage)

    def batch(self, rows: np.ndarray, device: torch.device) -> VlmBatch:
        return self._batch(rows, self.features[self._shown(rows)], self.start.stage, device)

    def training_piece(self, draw: Draw, piece: slice, device: torch.device, rng: np.random.Generator) -> VlmBatch:
        """An augmented image has no stored features, so it goes through the whole tower."""
        rows, start = draw.rows[piece], self.start
        if not start.images.augment:
            return self.batch(rows, device)
        pixels = self.pixels[self._shown(rows)]
        changed = augmented(pixels, draw_chances(rng, len(pixels)), start.images, start.side, torch.device("cpu"))
        processed = np.stack([self.tower.row(image, "pixels") for image in changed.numpy()])
        return self._batch(rows, processed, "pixels", device)

    def pass_over(self, draw: Draw, piece: slice, rng: np.random.Generator) -> None:
        if self.start.images.augment:
            draw_chances(rng, len(self._shown(draw.rows[piece])))
