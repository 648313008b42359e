"""What a decoder is given in place of the stored features, so that its own code makes its batches as ever."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


@dataclass(frozen=True)
class ComputedArray:
    """Reads like an array with a row for each image, and computes the rows that are asked for."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[np.ndarray], np.ndarray]  # from rows, in any shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        first, *rest = index if isinstance(index, tuple) else (index,)
        rows = np.arange(len(self))[first] if isinstance(first, slice) else np.asarray(first)
        values = self.read(rows)
        return values[(*[slice(None)] * rows.ndim, *rest)] if rest else values


class Placeholders(TorchFunctionMode):
    """Hands out empty arrays, and puts a tensor in the place of each as soon as torch is asked to work on it.

    A batch is made from NumPy's arrays, which cannot carry the encoder's gradient.
    """

    def __init__(self) -> None:
        super().__init__()
        # By address and shape. Holding the array keeps its address from being used again.
        self._held: dict[tuple[int, tuple[int, ...]], tuple[np.ndarray, Tensor]] = {}
        self.unused: set[tuple[int, tuple[int, ...]]] = set()

    def standing_for(self, tensor: Tensor, dtype: np.dtype[Any]) -> np.ndarray:
        array = np.zeros(tensor.shape, dtype)
        self._held[key := (array.ctypes.data, array.shape)] = array, tensor
        self.unused.add(key)
        return array

    def _replaced(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(self._replaced, value))
        if isinstance(value, Tensor | np.ndarray):
            key = value.data_ptr() if isinstance(value, Tensor) else value.ctypes.data, tuple(value.shape)
            if key in self._held:
                self.unused.discard(key)
                return self._held[key][1]
        return value

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        given = self._replaced(args)
        if args and isinstance(given[0], Tensor) and given[0] is not args[0]:
            if func is Tensor.pin_memory:  # it is on its device already
                return given[0]
            func = torch.as_tensor if func is torch.tensor else func  # which would cut the gradient
        return func(*given, **(kwargs or {}))
