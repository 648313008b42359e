"""Tells, without torch, whether a checkpoint from before torch 1.6 is whole. CheXbert dates from that time.

Such a file has no index. It is five pickles, then each storage as an 8-byte count and its elements.
"""

import pickle
from pathlib import Path
from typing import IO, Any

from cxr_curriculum.errors import UserError

_PICKLES = 5
_COUNT_BYTES = 8
_ELEMENT_BYTES = {"DoubleStorage": 8, "LongStorage": 8, "FloatStorage": 4, "IntStorage": 4, "HalfStorage": 2}


class _Inert(dict[Any, Any]):
    """Stands for whatever a pickle names, so that reading one imports and runs nothing."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __call__(self, *arguments: object) -> "_Inert":
        return self

    def __setstate__(self, state: object) -> None:
        pass


class _StorageSizes(pickle.Unpickler):
    def __init__(self, file: IO[bytes], sizes: dict[str, int]) -> None:
        super().__init__(file)
        self.sizes = sizes

    def find_class(self, module: str, name: str) -> object:
        return _ELEMENT_BYTES.get(name, _Inert)

    def persistent_load(self, reference: Any) -> None:
        _, element, key, _, count, *_ = reference
        # Other elements take at least a byte.
        self.sizes[key] = _COUNT_BYTES + int(count) * (element if isinstance(element, int) else 1)


def check_old_format_complete(path: Path) -> None:
    """Files in any other format pass."""
    sizes: dict[str, int] = {}
    with path.open("rb") as file:
        if not file.peek(1).startswith(pickle.PROTO):
            return
        try:
            for _ in range(_PICKLES):
                _StorageSizes(file, sizes).load()
            complete = file.tell() + sum(sizes.values()) <= path.stat().st_size
        except Exception:  # A pickle that is cut short raises one of many types, depending on where.
            complete = False
    if not complete:
        raise UserError(f"{path} is not a complete weights file. Delete it, and download or copy it again.")
