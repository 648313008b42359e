"""What GIT-CXR reads: `[CLS] context impression : … findings : … [SEP]`, and each example's views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor

from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.data.imaging.augmentation import augmented, draw_chances, framed
from cxr_curriculum.data.imaging.pixels import PixelStore
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.inputs import image_rows
from cxr_curriculum.data.observations import NEGATIVE, OBSERVATIONS, POSITIVE, UNCERTAIN
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.git.classifier import WholeBatch
from cxr_curriculum.methods.git.packing import PackedText
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.protocol import Examples


@dataclass(frozen=True, slots=True)
class Text:
    tokens: np.ndarray
    prompt: int  # how many tokens generation starts from: [CLS], the context and `impression :`
    first_scored: int  # the first token that carries loss


@dataclass
class GitBatch:
    pixels: Tensor  # (distinct images, side, side) uint8, or their grids: an image shown twice is encoded once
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
    findings: Tensor | None = None  # (examples, 13), 1 for those that the decoder is told

    @classmethod
    def of(
        cls,
        pixels: np.ndarray | Tensor,
        views: np.ndarray,
        texts: Sequence[Text],
        device: torch.device,
        classes: np.ndarray | None = None,
    ) -> "GitBatch":
        carries_loss = np.concatenate([np.arange(1, len(text.tokens)) >= text.first_scored for text in texts])
        targets = [text.tokens[text.first_scored :] for text in texts]
        counts = np.array([len(target) for target in targets])
        return cls(
            pixels=pixels if isinstance(pixels, Tensor) else send(pixels, device),
            views=send(views, device),
            text=PackedText.of([text.tokens[:-1] for text in texts], device),
            scored=send(np.flatnonzero(carries_loss), device),
            targets=send(np.concatenate(targets).astype(np.int64), device),
            owners=send(np.repeat(np.arange(len(texts)), counts), device),
            token_counts=send(counts, device),
            prompts=[text.tokens[: text.prompt] for text in texts],
            classes=None if classes is None else send(classes.astype(np.int64), device),
        )


class GitSplit(Examples):
    """One split's examples, tokenised once and served in batches."""

    findings: np.ndarray | None = None  # (examples, 13) of bool

    def __init__(
        self,
        examples: pl.DataFrame,
        pixels: PixelStore | np.ndarray,
        texts: list[Text],
        classes: np.ndarray | None = None,
        seen: ImageSettings | None = None,
    ) -> None:
        super().__init__(examples)
        self.seen = seen or ImageSettings()
        self.pixels, self.texts, self.classes, self.images = pixels, texts, classes, image_rows(examples)
        self.second_views: list[list[int]] = examples["second_views"].to_list()
        self.first_views: list[list[int]] = examples["first_views"].to_list() if "first_views" in examples else []
        self.token_counts = np.array([len(text.tokens) - text.first_scored for text in self.texts])

    def _shown(self, rows: np.ndarray, rng: np.random.Generator | None) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each example's images, and their changes. Drawn one by one, they are the same in a batch's pieces."""
        images, chances = self.images[rows], []
        for place, row in enumerate(rows):
            if rng is not None and images.shape[1] == 2:
                images[place] = self._drawn_views(row, rng)
            if rng is not None and self.seen.augment:
                chances.append(draw_chances(rng, images.shape[1]))
        return images, chances

    def pass_over(self, draw: Draw, piece: slice, rng: np.random.Generator) -> None:
        self._shown(draw.rows[piece], rng)

    def _drawn_views(self, row: int, rng: np.random.Generator) -> tuple[int, int]:
        first, seconds = self.images[row, 0], self.second_views[row]
        if self.first_views:
            frontals = self.first_views[row]
            first = frontals[rng.integers(len(frontals))]
            if seconds[0] in frontals:  # the study has nothing else
                seconds = [other for other in frontals if other != first] or frontals
        return first, seconds[rng.integers(len(seconds))]

    def batch(self, rows: np.ndarray, device: torch.device, rng: np.random.Generator | None = None) -> GitBatch:
        (images, chances), size = self._shown(rows, rng), self.seen.size or STORED_SIZE
        pixels: np.ndarray | Tensor
        if chances:
            pixels = augmented(self.pixels[images.ravel()], np.concatenate(chances), self.seen, size, device)
            views = np.arange(images.size)
        else:
            distinct, views = np.unique(images, return_inverse=True)
            pixels = self.pixels[distinct]
            pixels = framed(pixels, self.seen, size) if self.seen.augment.crop else pixels
        classes = None if self.classes is None else self.classes[rows]
        texts = [self.texts[row] for row in rows]
        batch = GitBatch.of(pixels, views.reshape(images.shape), texts, device, classes)
        if self.findings is not None:
            batch.findings = send(self.findings[rows].astype(np.float32), device)
        return batch

    def training_piece(self, draw: Draw, piece: slice, device: torch.device, rng: np.random.Generator) -> GitBatch:
        batch = self.batch(draw.rows[piece], device, rng)
        if self.classes is not None:
            weights = None if draw.weights is None else send(draw.weights.astype(np.float32), device)
            batch.whole = WholeBatch(send(self.classes[draw.rows].astype(np.int64), device), piece, weights)
            batch.share = float(self.token_counts[draw.rows[piece]].sum() / self.token_counts[draw.rows].sum())
        return batch


def observation_classes(examples: pl.DataFrame, labels: pl.DataFrame) -> np.ndarray:
    """(examples, 14) in CheXbert's order of classes: blank, positive, negative, uncertain."""
    if unlabelled := examples.join(labels, on="study_id", how="anti")["study_id"].to_list():
        raise UserError(f"Study {unlabelled[0]} has no row of labels. Delete the labels folder and run again.")
    joined = examples.select("study_id").join(labels, on="study_id", maintain_order="left")
    numbered = pl.col(*OBSERVATIONS).replace_strict({POSITIVE: 1, NEGATIVE: 2, UNCERTAIN: 3}, default=0)
    return joined.select(numbered.cast(pl.Int8)).to_numpy()
