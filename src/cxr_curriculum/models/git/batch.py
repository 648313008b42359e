"""What GIT-CXR reads: `[CLS] context impression : … findings : … [SEP]`, and each example's views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.models.git.classifier import WholeBatch
from cxr_curriculum.models.git.packing import PackedText, send


@dataclass(frozen=True, slots=True)
class Text:
    tokens: np.ndarray
    prompt: int  # how many tokens generation starts from: [CLS], the context and `impression :`
    first_scored: int  # the first token that carries loss


@dataclass
class GitBatch:
    pixels: Tensor  # (distinct images, side, side) uint8: an image shown twice is encoded once
    views: Tensor  # (examples, views) positions in `pixels`
    text: PackedText  # every token but each text's last
    scored: Tensor  # the positions in `text` whose next token carries loss
    targets: Tensor  # those next tokens
    owners: Tensor  # and their examples
    token_counts: Tensor
    prompts: list[np.ndarray]
    classes: Tensor | None  # (examples, 14) for the classifier
    # In training: the batch that this is a piece of, and this piece's share of its tokens.
    whole: WholeBatch | None = None
    share: float = 1.0

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        views: np.ndarray,
        texts: Sequence[Text],
        device: torch.device,
        classes: np.ndarray | None = None,
    ) -> "GitBatch":
        carries_loss = np.concatenate([np.arange(1, len(text.tokens)) >= text.first_scored for text in texts])
        targets = [text.tokens[text.first_scored :] for text in texts]
        counts = np.array([len(target) for target in targets])
        return cls(
            pixels=send(pixels, device),
            views=send(views, device),
            text=PackedText.of([text.tokens[:-1] for text in texts], device),
            scored=send(np.flatnonzero(carries_loss), device),
            targets=send(np.concatenate(targets).astype(np.int64), device),
            owners=send(np.repeat(np.arange(len(texts)), counts), device),
            token_counts=send(counts, device),
            prompts=[text.tokens[: text.prompt] for text in texts],
            classes=None if classes is None else send(classes.astype(np.int64), device),
        )
