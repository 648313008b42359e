"""A receipt lists what a finished job wrote and what a user's code read in it, so that a later change is noticed."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxr_curriculum.runtime.store.files import STORE, content_of, digest_of, read_record, syntax_of
from cxr_curriculum.storage import write_json

Digests = dict[str, str]  # by path


def digest_at(path: Path) -> str | None:
    """Of a file, or of all the files in a folder. None if it is gone or cannot be read."""
    try:
        if path.suffix == ".py":
            return digest_of(ast.unparse(syntax_of(path)))
        if not path.is_dir():
            return content_of(path)
        files = sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
        return digest_of([(str(file.relative_to(path)), content_of(file)) for file in files])
    except (OSError, SyntaxError, ValueError):
        return None


def digests_of(paths: Iterable[Path]) -> Digests:
    return {str(path): digest for path in paths if (digest := digest_at(path))}


def changed(digests: Mapping[str, str]) -> list[str]:
    return [path for path, digest in digests.items() if digest_at(Path(path)) != digest]


def _file(output: Path) -> Path:
    return STORE / "receipts" / f"{digest_of(str(output))}.json"


@dataclass(frozen=True)
class Receipt:
    written: Digests
    read: Digests
    spec: dict[str, Any]  # that the job ran with

    def save(self, output: Path) -> None:
        """`output` is the job's first."""
        write_json(vars(self), _file(output))

    @classmethod
    def of(cls, output: Path) -> "Receipt | None":
        return cls(**record) if (record := read_record(_file(output))) else None
