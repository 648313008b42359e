"""Finds the files that a user's own code reads, so that a result is made again when one of them changes.

Python reports every file that it opens, and a compiled library such as Polars reports none. So a file also counts when
the user's code names it: in its source, in a variable, or in an argument that it passes to a library.
"""

import ast
import glob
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
from cxr_curriculum.runtime.store.files import RESULTS, STORE
from cxr_curriculum.runtime.store.receipts import Digests, changed, digests_of

MAX_FOLDER_FILES = 200  # a larger folder is a dataset, which a word such as "images" names by chance
WATCHED_CALLS = 10_000  # watching slows Python down, and code reads its files in its first calls
_NOT_THE_USERS = ("/proc", "/sys", "/dev", "/etc", str(STORE))
_OPENING = ("open", "sqlite3.connect", "os.listdir", "os.scandir")
_watches: list["_Watch"] = []


def _package(import_path: str) -> str:
    return import_path.partition(":")[0].partition(".")[0]


def _is_of_a_library(path: str) -> bool:
    return path.startswith((str(PACKAGE), sysconfig.get_path("stdlib"))) or "-packages/" in path


def _counts(path: Path) -> bool:
    """Whether it is a user's file, or a small folder of data."""
    if path.suffix == ".pyc" or path == RESULTS or any(map(path.is_relative_to, _NOT_THE_USERS)):
        return False
    if not path.is_dir():
        return path.is_file()
    small = len(list(islice(path.rglob("*"), MAX_FOLDER_FILES + 1))) <= MAX_FOLDER_FILES
    return small and not Path.cwd().is_relative_to(path.resolve()) and not any(path.glob("*.py"))


def _existing(names: Iterable[Any], folders: Collection[Path] = (Path(),)) -> set[Path]:
    """The files that these names or patterns mean. Paths in the project are relative, so that it can be moved."""
    found, project = set(), Path.cwd()
    for name in names:
        for folder in folders:
            with suppress(OSError, ValueError, RuntimeError):  # most strings are no paths
                whole = os.path.abspath(folder / Path(name).expanduser())  # noqa: PTH100 - links stay unresolved
                is_pattern = "*" in whole and Path(whole).suffix[1:].isalnum()
                for path in map(Path, glob.glob(whole) if is_pattern else [whole]):  # noqa: PTH207
                    path = path.relative_to(project) if path.is_relative_to(project) else path
                    found |= {path} if _counts(path) else set()
    return found


def named_in(source: Path) -> set[Path]:
    """The files and folders that the strings of a source file name, from the project's folder or from its own."""
    nodes = ast.walk(ast.parse(source.read_bytes()))
    strings = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return _existing(strings, (Path(), source.parent))


def _last_change(path: Path) -> float:
    return max(each.stat().st_mtime for each in (path, *path.rglob("*")))


class _Watch:
    def __init__(self, packages: set[str], journal: Path | None) -> None:
        self.packages, self.journal = packages, journal
        self.started, self.imported_before, self.calls = time.time(), set(sys.modules), 0
        self.users: dict[Any, bool] = {}  # by module
        self.read: Digests = {}
        self.seen: set[str] = set()
        self.written: set[str] = set()
        self.named: set[str | Path] = set()

    def _is_the_users(self, module: dict[str, Any]) -> bool:
        """By its globals: a module that the configuration names, or one that was imported from outside any library."""
        if (name := module.get("__name__")) not in self.users:
            file = module.get("__file__")
            is_new = name in sys.modules and name not in self.imported_before
            self.users[name] = _package(str(name)) in self.packages or bool(
                is_new and file and not _is_of_a_library(file)
            )
        return self.users[name]

    def _called_by_the_user(self, frame: FrameType | None) -> bool:
        """Not what a library opens while it is being imported, nor what this module opens to digest it."""
        while frame and frame.f_globals is not globals() and "<frozen importlib" not in frame.f_code.co_filename:
            if self._is_the_users(frame.f_globals):
                return True
            frame = frame.f_back
        return False

    def opened(self, name: str, writes: bool, caller: FrameType | None) -> None:
        if writes:
            self.written.add(name)
        elif name not in self.seen and not _is_of_a_library(name) and self._called_by_the_user(caller):
            self.seen.add(name)
            self.read |= (read := digests_of(_existing([name])))  # as it is now, should it be edited during the job
            if read and self.journal:
                self.journal.parent.mkdir(parents=True, exist_ok=True)
                with self.journal.open("a", encoding="utf-8") as file:
                    file.write(json.dumps(read) + "\n")

    def _note_names(self, variables: dict[str, Any]) -> None:
        for value in (value for key, value in variables.items() if not key.startswith("__")):
            items = value[:MAX_FOLDER_FILES] if type(value) in (list, tuple) else [value]
            self.named.update(each for each in items if isinstance(each, Path) or (type(each) is str and "." in each))

    def trace(self, frame: FrameType, event: str, _: object) -> Any:
        """For `sys.settrace`: notes the arguments of what the user's code calls, and its variables when it returns."""
        own = self._is_the_users(frame.f_globals)
        if event == "return" or (not own and frame.f_back and self._is_the_users(frame.f_back.f_globals)):
            self._note_names(frame.f_locals)
            self.calls += 1
            if self.calls > WATCHED_CALLS:
                sys.settrace(None)
        if not own:
            return None
        frame.f_trace_lines = False
        return self.trace

    def result(self) -> Digests:
        """With the user's modules, however they were imported. Without what the job wrote, such as a log."""
        named = _existing(self.named)
        for module in [getattr(each, "__dict__", {}) for each in list(sys.modules.values())]:
            if self._is_the_users(module) and str(source := module.get("__file__")).endswith(".py"):
                variables = [
                    value for key, value in module.items() if isinstance(value, str | Path) and key[:2] != "__"
                ]
                named |= named_in(Path(str(source))) | _existing([source, *variables])
        found = digests_of(sorted(path for path in named if not self.started < _last_change(path) <= time.time()))
        written = {str(each) for file in _existing(self.written) for each in (file, *file.parents)}
        return {path: digest for path, digest in (found | self.read).items() if path not in written}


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
    debugger = sys.gettrace()
    sys.settrace(debugger or watch.trace)
    try:
        yield read
        for path in own:  # a job that only started other processes has not loaded it yet
            registry.load(path)
    finally:
        sys.settrace(debugger)
        _watches.pop()
    read |= watch.result()
