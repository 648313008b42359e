"""Tables, figures and exports are passed on, so they name a user's files without the folders of this machine."""

from collections.abc import Iterable
from pathlib import PurePath


def is_local(key: str, value: object) -> bool:
    """Whether a setting's value is a path, and no hub name or other text."""
    if not isinstance(value, str):
        return False
    names_files = key.rpartition(".")[2] in ("weights", "init_from")
    return value.startswith(("/", "~/")) or (names_files and (value.startswith((".", "~")) or value.count("/") > 1))


def last_parts(paths: Iterable[str]) -> dict[str, str]:
    """Each path's last part, numbered where that would make two alike."""
    short = {path: PurePath(path).name for path in paths}
    if len(set(short.values())) < len(short):
        return {path: f"{name} no. {number}" for number, (path, name) in enumerate(short.items(), 1)}
    return short
