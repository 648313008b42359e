"""The network's passes over a batch: the loss of its reports, and cached decoding."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.methods.vlm.batches import VlmBatch
from cxr_curriculum.methods.vlm.chat import marked
from cxr_curriculum.methods.vlm.tower import Tower
from cxr_curriculum.runtime.devices import send

PASS_TOKENS = 96  # on a CPU, one more pass of the network costs about as much as this many tokens


def similar_lengths(lengths: np.ndarray, pass_tokens: int) -> list[np.ndarray]:
    """Groups of rows, such that the padded tokens and the passes together cost the least."""
    order = np.argsort(lengths, kind="stable")
    costs, starts = [0], [0]
    for end in range(1, len(order) + 1):
        options = [costs[start] + (end - start) * lengths[order[end - 1]] for start in range(end)]
        starts.append(int(np.argmin(options)))
        costs.append(options[starts[-1]] + pass_tokens)
    groups, end = [], len(order)
    while end:
        groups.append(order[starts[end] : end])
        end = starts[end]
    return groups


@contextmanager
def _logits_at(network: Any, places: Tensor) -> Iterator[None]:
    """Let the output layer, which is the largest, read only these `places` of the batch's tokens."""

    def chosen(_: object, values: tuple[Tensor, ...]) -> Tensor:
        return values[0].flatten(0, 1).index_select(0, places)[None]

    with network.get_output_embeddings().register_forward_pre_hook(chosen):
        yield


def _padded(tower: Tower, texts: Sequence[np.ndarray], left: bool) -> dict[str, Tensor]:
    chat, width = tower.chat, max(text.shape[1] for text in texts)
    columns = np.stack([marked(np.full(width, chat.end), chat.answer_marks)] * len(texts), 1)
    # A causal model never sees padding on the right, and without a mask attention takes a quicker kernel.
    mask = np.ones((len(texts), width), np.int64)
    for row, text in enumerate(texts):
        start = width - text.shape[1] if left else 0
        columns[:, row, start : start + text.shape[1]], mask[row, :start] = text, 0
    arrays = {**dict(zip(chat.keys, columns, strict=True)), "attention_mask": mask}
    return {key: send(array, tower.network.device) for key, array in arrays.items()}


def answer_logits(tower: Tower, batch: VlmBatch) -> Tensor:
    """The logits for each token of each answer, given all before it."""
    network, pairs = tower.network, list(zip(batch.prompts, batch.answers, strict=True))
    texts = [np.hstack([prompt.columns(), marked(answer[:-1], tower.chat.answer_marks)]) for prompt, answer in pairs]
    tokens = _padded(tower, texts, left=False)
    width = tokens["input_ids"].shape[1]
    places = [row * width + len(prompt) - 1 + np.arange(len(answer)) for row, (prompt, answer) in enumerate(pairs)]
    with (
        tower.replaying(batch.features) as images,
        _logits_at(network, send(np.concatenate(places), network.device)),
    ):
        return network(**tokens, **images, use_cache=False).logits[0]


def report_nll(tower: Tower, batch: VlmBatch) -> Tensor:
    """Each answer's summed loss. On a CPU, where padding costs as much as text, like lengths run together."""
    device = tower.network.device
    counts = np.array(list(map(len, batch.answers)))
    lengths = counts + np.array(list(map(len, batch.prompts)))
    total = torch.zeros(len(counts), device=device)
    for rows in similar_lengths(lengths, PASS_TOKENS) if device.type == "cpu" else [np.arange(len(counts))]:
        group = batch.of(rows)
        targets = send(np.concatenate(group.answers).astype(np.int64), device)
        nll = functional.cross_entropy(answer_logits(tower, group).float(), targets, reduction="none")
        total = total.index_add(0, send(np.repeat(rows, counts[rows]), device), nll)
    return total


class CachedDecoder:
    """A `search.Decoder`. Its first step reads the prompts, and ignores the tokens that it is given."""

    def __init__(self, tower: Tower, batch: VlmBatch) -> None:
        self.tower, self.batch, self.network = tower, batch, tower.network
        # Renamed in the course of transformers 5.
        self.cache_key = "cache" if "cache" in inspect.signature(self.network.forward).parameters else "past_key_values"
        self.cache: Any = None
        self.mask = self.positions = torch.empty(0)
        stops = self.network.generation_config.eos_token_id
        self.stops = sorted({tower.chat.end, *(stops if isinstance(stops, list) else [stops])} & tower.chat.reserved)

    def _place(self, _: object, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Positions carry on from the prompt's, which a network may count in its own way, as Qwen's does in 3D."""
        if self.cache is None:
            own = named.get("position_ids")
            self.positions = own if own is not None and own.ndim == 3 else (self.mask.cumsum(1) - 1).clamp(min=0)
        return values, named | {"position_ids": self.positions}

    def _run(self, **inputs: Any) -> Tensor:
        with self.network.get_decoder().register_forward_pre_hook(self._place, with_kwargs=True):
            output = self.network(**inputs, use_cache=True)
        self.cache, self.positions = output[self.cache_key], self.positions[..., -1:] + 1
        return output.logits.flatten(0, 1)

    def logits(self, tokens: Tensor) -> Tensor:
        if self.cache is not None:
            self.mask = functional.pad(self.mask, (0, 1), value=1)
            given = {"attention_mask": self.mask, "position_ids": self.positions, self.cache_key: self.cache}
            return self._run(input_ids=tokens[:, None], **given)
        prompts = _padded(self.tower, [prompt.columns() for prompt in self.batch.prompts], left=True)
        self.mask = prompts["attention_mask"]
        last = torch.arange(1, len(self.mask) + 1, device=self.mask.device) * self.mask.shape[1] - 1
        with self.tower.replaying(self.batch.features) as images, _logits_at(self.network, last):
            return self._run(**prompts, **images)

    def step(self, tokens: Tensor) -> Tensor:
        """The search knows one token that ends a text, and a checkpoint may have several."""
        logits = self.logits(tokens).float()
        likeliest = logits[:, self.stops].amax(1)
        logits[:, self.stops] = -torch.inf
        logits[:, self.tower.chat.end] = likeliest
        return logits

    def select(self, rows: Tensor) -> None:
        self.cache.reorder_cache(rows)
        self.mask, self.positions = self.mask[rows], self.positions[..., rows, :]
