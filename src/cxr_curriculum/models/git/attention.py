"""Multi-head attention over tensors of shape (batch, tokens, width)."""

from torch import Tensor
from torch.nn import functional


def split_heads(states: Tensor, heads: int) -> Tensor:
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None, dropout: float = 0.0
) -> Tensor:
    """`mask` is true where a query may look."""
    query, key, value = (split_heads(states, heads) for states in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, mask, dropout).transpose(1, 2).flatten(2)
