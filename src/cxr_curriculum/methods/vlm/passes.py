"""The network's passes over a batch: the loss of its reports, cached decoding, and the logits of drawn reports."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.methods.language_models import cache_key, logits_at
from cxr_curriculum.methods.tokens import Scored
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
        logits_at(network, send(np.concatenate(places), network.device)),
    ):
        return network(**tokens, **images, use_cache=False).logits[0]


def scored_answers(tower: Tower, batch: VlmBatch) -> list[Scored]:
    """The answers' tokens, pass by pass. On a CPU, where padding costs as much as text, like lengths run together."""
    device, passes = tower.network.device, []
    counts = np.array(list(map(len, batch.answers)))
    lengths = counts + np.array(list(map(len, batch.prompts)))
    for rows in similar_lengths(lengths, PASS_TOKENS) if device.type == "cpu" else [np.arange(len(counts))]:
        group = batch.of(rows)
        targets = send(np.concatenate(group.answers).astype(np.int64), device)
        passes.append(Scored.of(answer_logits(tower, group), targets, send(np.repeat(rows, counts[rows]), device)))
    return passes


def writable(tower: Tower, logits: Tensor) -> Tensor:
    """The logits that reports are written from. An image's token, for which there would be no image, is ruled out.

    The search knows one token that ends a text, and a checkpoint may have several, so the likeliest stands for all.
    """
    network, chat, own = tower.network, tower.chat, tower.network.generation_config.eos_token_id
    stops = sorted({chat.end, *(set(own if isinstance(own, list) else [own]) & chat.reserved)})
    places = chat.reserved & {getattr(network.config, f"{kind}_token_id", None) for kind in ("image", "video")}
    logits = logits.float()
    likeliest = logits[:, stops].amax(1)
    logits[:, [*stops, *(token for token in places if token < logits.shape[1])]] = -torch.inf
    logits[:, chat.end] = likeliest
    return logits


class CachedDecoder:
    """A `search.Decoder` with `count` rows for each example.

    Its first step reads each prompt once, and ignores the tokens that it is given.
    """

    def __init__(self, tower: Tower, batch: VlmBatch, count: int = 1) -> None:
        self.tower, self.batch, self.count, self.network = tower, batch, count, tower.network
        self.cache_key = cache_key(self.network)
        self.cache: Any = None
        self.mask = self.positions = torch.empty(0)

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

    def read_prompts(self) -> Tensor:
        prompts = _padded(self.tower, [prompt.columns() for prompt in self.batch.prompts], left=True)
        self.mask = prompts["attention_mask"]
        rows = torch.arange(len(self.mask), device=self.mask.device)
        with (
            self.tower.replaying(self.batch.features) as images,
            logits_at(self.network, (rows + 1) * self.mask.shape[1] - 1),
        ):
            logits = self._run(**prompts, **images)
        if self.count > 1:
            self.select(rows.repeat_interleave(self.count))
        return logits.repeat_interleave(self.count, 0)

    def read(self, tokens: Tensor) -> Tensor:
        """Append (rows, tokens), and give the logits after each."""
        self.mask = functional.pad(self.mask, (0, tokens.shape[1]), value=1)
        self.positions = self.positions + torch.arange(tokens.shape[1], device=tokens.device)
        given = {"attention_mask": self.mask, "position_ids": self.positions, self.cache_key: self.cache}
        return self._run(input_ids=tokens, **given)

    def logits(self, tokens: Tensor) -> Tensor:
        return self.read_prompts() if self.cache is None else self.read(tokens[:, None])

    def step(self, tokens: Tensor) -> Tensor:
        return writable(self.tower, self.logits(tokens))

    def select(self, rows: Tensor) -> None:
        self.cache.reorder_cache(rows)
        self.mask, self.positions = self.mask[rows], self.positions[..., rows, :]


def _can_share_prompts(tower: Tower) -> bool:
    """Recurrent layers overwrite their cache, so no gradient passes it. A prefix model reads a text in one pass."""
    kinds = getattr(tower.network.config.get_text_config(), "layer_types", None) or ()
    return tower.chat.has_template and set(kinds) <= {"full_attention", "sliding_attention"}


def drawn_logits(tower: Tower, batch: VlmBatch, drawn: Sequence[Sequence[int]]) -> Tensor:
    """The logits for each token of each drawn answer. There are as many for each prompt, which is read once."""
    count, device, lengths = len(drawn) // len(batch.prompts), tower.network.device, np.array(list(map(len, drawn)))
    if not _can_share_prompts(tower):
        repeated = batch.of(np.arange(len(drawn)) // count)
        return answer_logits(tower, replace(repeated, answers=list(map(np.array, drawn))))
    decoder = CachedDecoder(tower, batch, count)
    first = decoder.read_prompts()
    if lengths.max() == 1:
        return first
    is_read = np.arange(lengths.max() - 1) < lengths[:, None] - 1
    tokens = np.full(is_read.shape, tower.chat.end)
    tokens[is_read] = [token for answer in drawn for token in answer[:-1]]
    with logits_at(tower.network, send(np.flatnonzero(is_read), device)):
        rest = decoder.read(send(tokens, device)).split((lengths - 1).tolist())
    return torch.cat([part for pair in zip(first.split(1), rest, strict=True) for part in pair])
