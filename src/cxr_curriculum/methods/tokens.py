"""What the models that write word pieces share: their targets' losses, and the probabilities of what they drew."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.protocol import Tokens


class Scored(NamedTuple):
    """The target tokens of some reports, each report's in order."""

    nll: Tensor
    # They serve as the logits. The backward pass keeps them anyway, so handing them on takes no memory.
    log_probabilities: Tensor
    ids: Tensor
    reports: Tensor

    @classmethod
    def of(cls, logits: Tensor, ids: Tensor, reports: Tensor) -> "Scored":
        log_probabilities = logits.float().log_softmax(-1)
        return cls(functional.nll_loss(log_probabilities, ids, reduction="none"), log_probabilities, ids, reports)


def sentence_places(pieces: Sequence[str], reports: Sequence[int]) -> list[int]:
    """Each piece's sentence in its report. A decimal point ends none, and a report's closing piece starts none."""
    places, padded = [0] * len(pieces), ["", *pieces]
    for at in range(1, len(pieces)):
        if reports[at] == reports[at - 1]:
            before, last, piece = padded[at - 1 : at + 2]
            is_decimal = before[-1:].isdigit() and piece[:1].isdigit()
            is_closing = at + 1 == len(pieces) or reports[at + 1] != reports[at]
            places[at] = places[at - 1] + (last.endswith(".") and not is_decimal and not is_closing)
    return places


def target_tokens(parts: Sequence[Scored], spell: Callable[[list[int]], list[str]]) -> Tokens:
    nll, logits, ids, reports = parts[0] if len(parts) == 1 else map(torch.cat, zip(*parts, strict=True))
    sentences = send(np.array(sentence_places(spell(ids.tolist()), reports.tolist())), ids.device)
    return Tokens(nll, logits, ids, reports, sentences, spell)


def joined(texts: Sequence[Sequence[int] | np.ndarray], device: torch.device) -> tuple[Tensor, Tensor]:
    """The texts' tokens end to end, and the text that each belongs to."""
    owners = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    return send(np.concatenate(texts).astype(np.int64), device), send(owners, device)


def chosen(logits: Tensor, drawn: Sequence[Sequence[int] | np.ndarray], temperature: float) -> tuple[Tensor, Tensor]:
    """The log-probability of each drawn token under its row of `logits`, and the sample that it belongs to."""
    ids, owners = joined(drawn, logits.device)
    scaled = logits.float() if temperature in (0, 1) else logits.float() / temperature
    return -functional.cross_entropy(scaled, ids, reduction="none"), owners
