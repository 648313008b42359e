"""Greedy search, beam search and sampling. Finished rows leave the batch, and no row affects another."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor


class Decoder(Protocol):
    """A batch of partly written texts."""

    def step(self, tokens: Tensor) -> Tensor:
        """Append one token to each row, and return the logits of the next: (rows, vocabulary)."""
        ...

    def select(self, rows: Tensor) -> None:
        """Keep these rows, in this order. A row may be named more than once."""
        ...


def search(
    decoder: Decoder,
    first_tokens: Tensor,
    end: int,
    max_length: int | Tensor,
    beam_size: int = 1,
    by_total: bool = False,
) -> list[list[int]]:
    """The tokens that follow `first_tokens`, without `end`. `max_length`, at least 1, may differ by row."""
    if len(first_tokens) == 0:
        return []
    limits = torch.as_tensor(max_length, device=first_tokens.device).expand(len(first_tokens))
    if beam_size == 1:
        written = _one_by_one(decoder, first_tokens, end, limits, _likeliest)
    else:
        written = _beam(decoder, first_tokens, end, limits, beam_size, by_total)
    return [tokens[: tokens.index(end)] if end in tokens else tokens for tokens in written]


def sample(
    decoder: Decoder, first_tokens: Tensor, end: int, max_length: int | Tensor, temperature: float
) -> list[list[int]]:
    """Tokens drawn one by one, which close with `end` unless `max_length` cut them short. Temperature 0 is greedy."""

    def drawn(logits: Tensor) -> Tensor:
        # Several times quicker than torch.multinomial. The draws are above 0, so a token without chance is never taken.
        totals = (logits.float() / temperature).softmax(-1).cumsum_(-1)
        return torch.searchsorted(totals, (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:])[:, 0]

    if len(first_tokens) == 0:
        return []
    limits = torch.as_tensor(max_length, device=first_tokens.device).expand(len(first_tokens))
    written = _one_by_one(decoder, first_tokens, end, limits, drawn if temperature else _likeliest)
    rows = (tokens[:limit] for tokens, limit in zip(written, limits.tolist(), strict=True))
    return [tokens[: tokens.index(end) + 1] if end in tokens else tokens for tokens in rows]


def _likeliest(logits: Tensor) -> Tensor:
    return logits.argmax(-1)


def _one_by_one(
    decoder: Decoder, tokens: Tensor, end: int, limits: Tensor, choose: Callable[[Tensor], Tensor]
) -> list[list[int]]:
    written = tokens.new_full((len(tokens), int(limits.max())), end)
    alive = torch.arange(len(tokens), device=tokens.device)
    for position in range(written.shape[1]):
        tokens = choose(decoder.step(tokens))
        written[alive, position] = tokens
        going = ((tokens != end) & (limits[alive] > position + 1)).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(alive):
            alive, tokens = alive[going], tokens[going]
            decoder.select(going)
    return written.tolist()


def _beam(decoder: Decoder, tokens: Tensor, end: int, limits: Tensor, size: int, by_total: bool) -> list[list[int]]:
    """Each finished text narrows its example's beam by one. The winner has the best mean log-probability.

    `by_total` is R2Gen's search: the beam keeps its width, and the best total wins.
    """
    count, device = len(tokens), tokens.device
    best: list[tuple[float, list[int]]] = [(-torch.inf, [])] * count
    alive = torch.arange(count, device=device)
    slots = torch.arange(size, device=device)
    widths = torch.full((count,), size, device=device)
    scores = torch.zeros(count, 1, device=device)
    written = tokens.new_empty((count, 0))
    while len(alive):
        log_probabilities = decoder.step(tokens).float().log_softmax(-1)
        beams, vocabulary = scores.shape[1], log_probabilities.shape[1]
        candidates = (scores.reshape(-1, 1) + log_probabilities).view(len(alive), -1)
        scores, chosen = candidates.topk(min(size, candidates.shape[1]))
        scores = scores.masked_fill(slots[: scores.shape[1]] >= widths[:, None], -torch.inf)
        parents = chosen // vocabulary + beams * torch.arange(len(alive), device=device)[:, None]
        words = chosen % vocabulary
        written = torch.cat([written[parents], words[..., None]], -1)

        length = written.shape[-1]
        finished = ((words == end) | (limits[alive, None] <= length)) & scores.isfinite()
        examples = alive[finished.nonzero()[:, 0]].tolist()
        for example, score, text in zip(examples, scores[finished].tolist(), written[finished].tolist(), strict=True):
            if (merit := score if by_total else score / length) > best[example][0]:
                best[example] = (merit, text)
        if by_total:  # a total only falls, so a text that trails a finished one has lost
            finished |= scores <= scores.new_tensor([merit for merit, _ in best])[alive, None]
        else:
            widths = widths - finished.sum(1)
        scores = scores.masked_fill(finished, -torch.inf)

        going = scores.isfinite().any(1)
        alive, scores, widths = alive[going], scores[going], widths[going]
        tokens, written = words[going].flatten(), written[going].flatten(0, 1)
        if len(alive):
            decoder.select(parents[going].flatten())
    return [text for _, text in best]
