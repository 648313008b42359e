"""Texts as one row a token, so that no layer but attention works on padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.methods.transformer.vocabulary import BOUNDARY, FULL_STOP
from cxr_curriculum.runtime.devices import send


@dataclass
class Groups:
    """Where rows stand in a padded array that has a line for each group, such as a text or a study."""

    places: Tensor  # of each row, in the flattened array
    count: int
    size: int

    @classmethod
    def of(cls, groups: np.ndarray, count: int, device: torch.device) -> Self:
        """From each row's group, in ascending order."""
        ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
        size = int(ranks.max()) + 1
        return cls(send(groups * size + ranks, device), count, size)

    def padded(self, rows: Tensor) -> Tensor:
        lines = rows.new_zeros(self.count * self.size, rows.shape[1]).index_copy_(0, self.places, rows)
        return lines.view(self.count, self.size, -1)

    def rows(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.places)


@dataclass
class Prefixes:
    """The distinct beginnings of some texts, shortest first. The memory is computed once for each."""

    sizes: list[int]  # how many there are of each length
    parents: Tensor  # each one less its last token, as a place among those of that length
    tokens: Tensor  # each one's last
    positions: Tensor
    of_tokens: Tensor  # the prefix that ends in each of the texts' tokens

    @classmethod
    def of(cls, texts: Sequence[Sequence[int]], device: torch.device) -> Self:
        levels: list[dict[tuple[int, int], int]] = [{} for _ in range(max(map(len, texts)))]
        found = []
        for text in texts:
            place = 0
            for position, token in enumerate(text):
                place = levels[position].setdefault((place, token), len(levels[position]))
                found.append((position, place))
        sizes, (positions, places) = [len(level) for level in levels], np.transpose(found)
        parents, tokens = np.transpose([pair for level in levels for pair in level])
        starts = np.cumsum(sizes) - sizes
        arrays = parents, tokens, np.repeat(np.arange(len(sizes)), sizes), starts[positions] + places
        return cls(sizes, *(send(array, device) for array in arrays))


@dataclass
class PackedTexts:
    """For teacher forcing: each token is fed the one before it. Every study has the same number of texts."""

    inputs: Tensor
    targets: Tensor
    positions: Tensor
    sentences: Tensor
    texts: Tensor
    lengths: Tensor  # of each text
    by_text: Groups
    by_study: Groups
    prefixes: Prefixes

    @classmethod
    def of(cls, targets: Sequence[Sequence[int]], study_count: int, device: torch.device) -> Self:
        inputs, lengths = [[BOUNDARY, *text[:-1]] for text in targets], np.array([len(text) for text in targets])
        texts = np.repeat(np.arange(len(targets)), lengths)
        studies = texts // (len(targets) // study_count)
        positions = [np.arange(length) for length in lengths]
        # The closing token belongs to the last sentence.
        sentences = [
            np.cumsum(np.equal(fed, FULL_STOP) & np.not_equal(text, BOUNDARY))
            for fed, text in zip(inputs, targets, strict=True)
        ]
        return cls(
            inputs=send(np.concatenate(inputs), device),
            targets=send(np.concatenate(targets), device),
            positions=send(np.concatenate(positions), device),
            sentences=send(np.concatenate(sentences), device),
            texts=send(texts, device),
            lengths=send(lengths, device),
            by_text=Groups.of(texts, len(targets), device),
            by_study=Groups.of(studies, study_count, device),
            prefixes=Prefixes.of(inputs, device),
        )
