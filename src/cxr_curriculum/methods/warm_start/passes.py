"""The language model's passes, in which all texts of a study share one copy of its regions' keys and values.

Transformers gives each beam its own copy, and reorders them all at every token: 42 MB a beam for two views at the
published size. Cross-attention treats each query alone, so here a study's texts pass it as one long text.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from torch import Tensor

from cxr_curriculum.methods.language_models import cache_key, logits_at
from cxr_curriculum.runtime.devices import send

_CROSS_ATTENTION = re.compile(r".*\.(crossattention|encoder_attn)")
KEPT_SHARE = 0.75  # of the cached studies are still being written, at least; dropping the others copies the cache


def cross_attentions(network: Any) -> list[Any]:
    return [layer for name, layer in network.named_modules() if _CROSS_ATTENTION.fullmatch(name)]


@contextmanager
def _sharing(layers: Sequence[Any], owners: np.ndarray, regions: Tensor) -> Iterator[None]:
    """Let each text attend to the regions of the study that `owners` names. They are in rising order."""
    ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
    studies, width = len(regions), ranks.max() + 1
    places = None if len(owners) == studies * width else send(owners * width + ranks, regions.device)

    def by_study(states: Tensor) -> Tensor:
        if places is not None:
            states = states.new_zeros(studies * width, *states.shape[1:]).index_copy_(0, places, states)
        return states.reshape(studies, -1, states.shape[-1])

    def before(_: object, values: tuple[Any, ...], named: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if values:
            return (by_study(values[0]), *values[1:]), named
        return values, named | {"hidden_states": by_study(named["hidden_states"])}

    def after(_: object, values: object, output: tuple[Any, ...]) -> tuple[Any, ...]:
        states = output[0].reshape(studies * width, -1, output[0].shape[-1])
        return states if places is None else states.index_select(0, places), *output[1:]

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(layer.register_forward_pre_hook(before, with_kwargs=True))
            stack.enter_context(layer.register_forward_hook(after))
        yield


def text_logits(network: Any, regions: Tensor, start: int, texts: Sequence[Sequence[int] | np.ndarray]) -> Tensor:
    """The logits for each token of each text, given all before it. There are as many texts for each study."""
    lengths, device = np.array(list(map(len, texts))), regions.device
    is_read = np.arange(lengths.max()) < lengths[:, None]
    tokens = np.full(is_read.shape, start)  # a causal model never sees padding on the right
    tokens[is_read] = np.concatenate([[start, *text[:-1]] for text in texts])
    owners = np.arange(len(texts)) // (len(texts) // len(regions))
    places = send(np.flatnonzero(is_read), device)
    with _sharing(cross_attentions(network), owners, regions), logits_at(network, places):
        return network(input_ids=send(tokens, device), encoder_hidden_states=regions, use_cache=False).logits[0]


class CachedDecoder:
    """A `search.Decoder` with `count` rows for each study. A study's rows must stay together, in the studies' order."""

    def __init__(self, network: Any, regions: Tensor, count: int = 1) -> None:
        self.network, self.regions, self.layers = network, regions, cross_attentions(network)
        self.owners = np.arange(len(regions)).repeat(count)
        self.cache_key = cache_key(network)
        self.cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        given = {"input_ids": tokens[:, None], "encoder_hidden_states": self.regions, self.cache_key: self.cache}
        with _sharing(self.layers, self.owners, self.regions):
            output = self.network(**given, use_cache=True)
        self.cache = output[self.cache_key]
        return output.logits[:, -1]

    def select(self, rows: Tensor) -> None:
        self.cache.self_attention_cache.reorder_cache(rows)
        self.owners = self.owners[rows.cpu().numpy()]
        studies, renumbered = np.unique(self.owners, return_inverse=True)
        if len(studies) < KEPT_SHARE * len(self.regions):
            kept = send(studies, rows.device)
            self.cache.cross_attention_cache.reorder_cache(kept)
            self.owners, self.regions = renumbered, self.regions[kept]
