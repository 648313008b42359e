"""Finds the files that a user's own code reads, so that a result is made again when one of them changes.

Python reports every file that it opens. A compiled library such as Polars does not, so a file also counts when a
string in the code, or a variable at the top of its module, names it.
"""

import ast
import json
import os
import shutil
import sys
import sysconfig
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Any

from cxr_curriculum.installation import PACKAGE
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.store.files import RESULTS
from cxr_curriculum.runtime.store.receipts import Digests, changed, digests_of

MAX_FOLDER_FILES = 200  # a larger folder is a dataset, which a word such as "images" names by chance
_OF_THE_MACHINE = ("/proc", "/sys", "/dev", "/etc")
_LIBRARIES = (str(PACKAGE), *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_OPENING = ("open", "sqlite3.connect", "os.listdir", "os.scandir")
_watches: list["_Watch"] = []


def _package(import_path: str) -> str:
    return import_path.partition(":")[0].partition(".")[0]


def _counts(path: Path) -> bool:
    """Not code, which has a digest of its own, nor a result, nor a folder that holds the project."""
    if path.suffix in (".py", ".pyc") or any(path.is_relative_to(each) for each in (*_OF_THE_MACHINE, RESULTS)):
        return False
    if not path.is_dir():
        return path.is_file()
    small = len(list(islice(path.rglob("*"), MAX_FOLDER_FILES + 1))) <= MAX_FOLDER_FILES
    return small and not Path.cwd().is_relative_to(path.resolve()) and not any(path.glob("*.py"))


def _existing(names: Iterable[Any], folders: Collection[Path] = (Path(),)) -> set[Path]:
    """Within the project a path is relative, so that the project can be moved."""
    found, project = set(), Path.cwd()
    for name in names:
        for folder in folders:
            with suppress(OSError, ValueError, RuntimeError):  # most strings are no paths
                path = Path(os.path.abspath(folder / Path(os.fsdecode(name)).expanduser()))  # noqa: PTH100
                path = path.relative_to(project) if path.is_relative_to(project) else path
                if _counts(path):
                    found.add(path)
    return found


def named_in(source: Path) -> set[Path]:
    """The files and folders that the strings of a source file name, from the project's folder or from its own."""
    nodes = ast.walk(ast.parse(source.read_bytes()))
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return _existing(strings, (Path(), source.parent))


class _Watch:
    def __init__(self, packages: set[str], journal: Path | None) -> None:
        self.packages, self.journal, self.started = packages, journal, time.time()
        self.read: Digests = {}
        self.seen: set[str] = set()
        self.written: set[str] = set()

    def _called_by_the_user(self, frame: FrameType | None) -> bool:
        """Not what a library opens while it is being imported, nor what this module opens to digest it."""
        while frame and frame.f_globals is not globals() and "<frozen importlib" not in frame.f_code.co_filename:
            if str(frame.f_globals.get("__name__")).partition(".")[0] in self.packages:
                return True
            frame = frame.f_back
        return False

    def opened(self, name: str, writes: bool, caller: FrameType | None) -> None:
        if writes:
            self.written.add(name)
        elif name not in self.seen and not name.startswith(_LIBRARIES) and self._called_by_the_user(caller):
            self.seen.add(name)
            self._note(digests_of(_existing([name])))  # as it is now, should it be edited during the job

    def _note(self, read: Digests) -> None:
        self.read |= read
        if read and self.journal:
            self.journal.parent.mkdir(parents=True, exist_ok=True)
            with self.journal.open("a", encoding="utf-8") as file:
                file.write(json.dumps(read) + "\n")

    def _named(self) -> Iterator[Path]:
        for name, module in list(sys.modules.items()):
            source = Path(str(vars(module).get("__file__"))) if hasattr(module, "__dict__") else Path()
            if source.suffix == ".py" and (name.partition(".")[0] in self.packages or source.parent == Path.cwd()):
                values = [value for key, value in vars(module).items() if not key.startswith("__")]
                yield from named_in(source) | _existing(each for each in values if isinstance(each, str | Path))

    def result(self) -> Digests:
        """Without what the job wrote itself, such as a log or a cache."""
        named = {path for path in self._named() if not self.started < _last_change(path) <= time.time()}
        written = _existing(self.written)
        found = digests_of(sorted(named)) | self.read
        return {path: digest for path, digest in found.items() if not any(f.is_relative_to(path) for f in written)}


def _last_change(path: Path) -> float:
    return max(each.stat().st_mtime for each in (path, *path.rglob("*")))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _watches and event in _OPENING and isinstance(arguments[0], str | bytes | os.PathLike):
        writes = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
        _watches[-1].opened(os.fsdecode(arguments[0]), writes, sys._getframe().f_back)


@cache
def _listen() -> None:
    """Once, since a hook cannot be removed."""
    sys.addaudithook(_audit)


def _is_outdated(journal: Path) -> bool:
    try:
        return any(changed(json.loads(line)) for line in journal.read_bytes().splitlines())
    except ValueError:  # cut short by a kill
        return True


@contextmanager
def recorded_reads(loads: Iterable[str], workspace: Path | None = None) -> Iterator[Digests]:
    """Yields a mapping that is filled when the block ends. `loads` are the import paths that the job uses.

    The `workspace` of an interrupted job is emptied if a file that it had opened has changed since.
    """
    read: Digests = {}
    if not (own := [path for path in loads if _package(path) != PACKAGE.name]):
        yield read
        return
    journal = workspace / "reads.jsonl" if workspace else None
    if journal and journal.exists() and _is_outdated(journal):
        shutil.rmtree(journal.parent)
    _listen()
    _watches.append(watch := _Watch(set(map(_package, own)), journal))
    try:
        yield read
        for path in own:  # a job that only started other processes has not loaded it yet
            registry.load(path)
    finally:
        _watches.pop()
    read |= watch.result()
