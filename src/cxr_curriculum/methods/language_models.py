"""Ways into any language model of transformers, for the methods that start from one."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor


@contextmanager
def logits_at(network: Any, places: Tensor) -> Iterator[None]:
    """Let the output layer, which is the largest, read only these `places` of the batch's tokens."""

    def chosen(_: object, values: tuple[Tensor, ...]) -> Tensor:
        return values[0].flatten(0, 1).index_select(0, places)[None]

    with network.get_output_embeddings().register_forward_pre_hook(chosen):
        yield


def cache_key(network: Any) -> str:
    """The name of the cache among its inputs and outputs, which changed in the course of transformers 5."""
    return "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"
