"""Beam search as transformers' `generate` does it, which the authors call. Here a finished study leaves the batch."""

import torch
from torch import Tensor

from cxr_curriculum.methods.search import Decoder


def beam_search(decoder: Decoder, tokens: Tensor, end: int, limit: int, size: int) -> list[list[int]]:
    """Each study's text with the best mean log-probability. The beam keeps its width.

    A study is finished when `size` of its texts have ended that are each better than its best open text.
    """
    device, alive = tokens.device, list(range(len(tokens)))
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in alive]  # each study's best, first
    scores, written = torch.zeros(len(alive), 1, device=device), tokens.new_empty((len(alive), 0))
    for length in range(1, limit + 1):
        log_probabilities = decoder.step(tokens).float().log_softmax(-1)
        vocabulary = log_probabilities.shape[1]
        candidates = log_probabilities.add_(scores.reshape(-1, 1)).view(len(alive), -1)
        totals, chosen = candidates.topk(min(2 * size, candidates.shape[1]))  # at least half of them go on
        parents = chosen // vocabulary + scores.shape[1] * torch.arange(len(alive), device=device)[:, None]
        written = torch.cat([written[parents], chosen[..., None] % vocabulary], -1)

        ends = (written[..., -1] == end) | (length == limit)
        places, ranks = ends[:, :size].nonzero().T
        found = places.tolist(), (totals[places, ranks] / length).tolist(), written[places, ranks].tolist()
        for place, merit, text in zip(*found, strict=True):
            ended[alive[place]] = sorted([*ended[alive[place]], (merit, text)], key=lambda each: -each[0])[:size]

        scores, kept = totals.masked_fill(ends, -torch.inf).topk(min(size, totals.shape[1]))
        to_beat = [ended[study][-1][0] if len(ended[study]) == size else -torch.inf for study in alive]
        going = (scores[:, 0] / length > scores.new_tensor(to_beat)).nonzero()
        if not len(going):
            break
        alive, scores, kept = [alive[place] for place in going[:, 0].tolist()], scores[going[:, 0]], kept[going[:, 0]]
        written = written[going, kept].flatten(0, 1)
        tokens = written[:, -1]
        decoder.select(parents[going, kept].flatten())
    return [[token for token in texts[0][1] if token != end] for texts in ended]
