"""What the model reads: a study's images, its previous one's, the question, and the report as the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from cxr_curriculum.methods.vlm.chat import Chat, Prompt
from cxr_curriculum.methods.vlm.settings import Stage, VlmStart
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
    """One split's examples, tokenised once and served in batches. `features` has a row for each image."""

    def __init__(self, table: pl.DataFrame, features: Any, chat: Chat, start: VlmStart) -> None:
        super().__init__(table)
        self.features, self.stage = features, start.stage
        self.images: list[list[int]] = []
        self.prompts: list[Prompt] = []
        for example in table.select(pl.exclude("sentences")).iter_rows(named=True):
            own, previous = example["images"], (start.prior and example.get("prior_images")) or []
            self.images.append(own + previous)
            self.prompts.append(chat.prompt(question(chat, start, example), (len(own), len(previous))))
        whole, limit = list(map(chat.answer, self.references)), start.text.report_tokens
        self.answers = [answer[:limit] for answer in whole]  # one that is cut is not taught to end there
        self.cut = sum(len(answer) > limit for answer in whole)

    def batch(self, rows: np.ndarray, device: torch.device) -> VlmBatch:
        images = [self.images[row] for row in rows]
        features = send(self.features[np.concatenate(images)], device).split(list(map(len, images)))
        prompts, answers = [self.prompts[row] for row in rows], [self.answers[row] for row in rows]
        return VlmBatch(prompts, answers, list(features), self.stage)
