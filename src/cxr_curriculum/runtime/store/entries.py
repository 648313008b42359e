"""Costly results, each kept under its fingerprint until `cxr clean --yes`.

An entry is the folder `<kind>/<key>-<code>`. The key covers the settings and the inputs' content, and `code` is the
code digest, so entries that differ in their code alone lie side by side.
"""

import logging
import shutil
import time
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from cxr_curriculum.installation import VERSION
from cxr_curriculum.runtime.store.files import STORE, content_of, digest_of, place, read_record
from cxr_curriculum.runtime.store.receipts import changed
from cxr_curriculum.storage import atomic, read_json, write_json

log = logging.getLogger(__name__)
ENTRIES = STORE / "entries"


@dataclass(frozen=True)
class Submission:
    """What the Snakemake process knows of a job, left in a file because a cluster's node cannot work it out."""

    lineage: str = ""  # a digest of the job's settings and of those of all jobs before it
    forced: bool = False

    @staticmethod
    def _file(output: Path) -> Path:
        return STORE / "tickets" / f"{digest_of(str(output))}.json"

    def save(self, output: Path) -> None:
        write_json(vars(self), self._file(output))

    @classmethod
    def of(cls, output: Path) -> "Submission":
        return cls(**read_record(cls._file(output)) or {})


@dataclass(frozen=True)
class Use:
    output: str  # the job's first
    lineage: str
    time: float


def settings_agree(stored: Any, wanted: Any, defaults: Collection[str], key: str = "") -> bool:
    """Whether the stored settings are the wanted ones. They may lack the keys in `defaults`."""
    if not (isinstance(stored, dict) and isinstance(wanted, dict)):
        return stored == wanted

    def agrees(name: str, path: str) -> bool:
        if name in stored:
            return settings_agree(stored[name], wanted[name], defaults, f"{path}.")
        return any(f"{path}.".startswith(f"{default}.") for default in defaults)

    return stored.keys() <= wanted.keys() and all(agrees(name, key + name) for name in wanted)


def has_settings(record: Mapping[str, Any], spec: Mapping[str, Any]) -> bool:
    """Whether an entry was made with this job's settings. It may lack those that the job has at their default."""
    return settings_agree(record["values"], spec["values"], spec["defaults"])


@dataclass(frozen=True)
class Entry:
    folder: Path

    @classmethod
    def at(cls, kind: str, key: str, code: str) -> "Entry":
        return cls(ENTRIES / kind / f"{key}-{code}")

    @classmethod
    def all(cls, kind: str = "*") -> Iterator["Entry"]:
        return (cls(folder) for folder in sorted(ENTRIES.glob(f"{kind}/*-*")) if folder.is_dir())

    @classmethod
    def records(cls, kind: str = "*") -> dict["Entry", dict[str, Any]]:
        """The record of each finished entry that has not been set aside."""
        current = (entry for entry in cls.all(kind) if not entry.is_set_aside)
        return {entry: record for entry in current if (record := read_record(entry.folder / "entry.json"))}

    @property
    def kind(self) -> str:
        return self.folder.parent.name

    @property
    def key(self) -> str:
        return self.folder.name.partition("-")[0]

    @property
    def code(self) -> str:
        return self.folder.name.split("-")[1]

    @property
    def workspace(self) -> Path:
        """Holds an unfinished job's state across kills."""
        return self.folder / "unfinished"

    @property
    def finished(self) -> bool:
        return read_record(self.folder / "entry.json") is not None

    @property
    def is_damaged(self) -> bool:
        return (self.folder / "entry.json").exists() and not self.finished

    @property
    def changed_reads(self) -> list[str]:
        """The files that a user's code read to make it, and that have changed since."""
        return changed(self.record.get("reads", {}))

    @property
    def record(self) -> dict[str, Any]:
        return read_json(self.folder / "entry.json")

    def lock(self, wait: bool = True) -> BaseFileLock:
        """One for all entries of a key, held while any of them is read or written."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.with_name(f"{self.key}.lock"), blocking=wait)

    def save(self, outputs: Sequence[Path], about: dict[str, Any]) -> None:
        """The record is written last, so an entry is finished only when all its files are there."""
        if (self.folder / "entry.json").exists():
            self.set_aside()
        files = {}
        for number, output in enumerate(outputs):
            name = f"{number}-{output.name}"
            place(output, self.folder / name)
            files[name] = content_of(self.folder / name)
        write_json({"accepted": {}, **about, "time": time.time(), "files": files}, self.folder / "entry.json")
        shutil.rmtree(self.workspace, ignore_errors=True)

    def restore(self, outputs: Sequence[Path]) -> bool:
        """False if a stored file has changed, or one that was read. The entry is then set aside."""
        files = {str(self.folder / name): digest for name, digest in self.record["files"].items()}
        if damaged := changed(files):
            output = outputs[list(files).index(damaged[0])]
            log.warning("The stored copy of %s was edited or damaged, so it is made again.", output)
        if damaged or self.changed_reads:
            self.set_aside()
            return False
        for file, output in zip(files, outputs, strict=True):
            place(Path(file), output)
        return True

    @property
    def is_set_aside(self) -> bool:
        return self.folder.name.count("-") > 1

    def set_aside(self) -> None:
        """A result that is replaced stays, under a name that no job asks for."""
        self.folder.rename(self.folder.with_name(f"{self.folder.name}-replaced_{uuid.uuid4().hex[:6]}"))

    def accept(self, code: str, **further: Any) -> None:
        record = self.record | further
        record["accepted"][code] = time.strftime("%Y-%m-%d")
        write_json(record, self.folder / "entry.json")

    def accept_unfinished(self) -> None:
        """Let this version of the package carry on from the state of an interrupted job."""
        write_json({"version": VERSION}, self.folder / "kept.json")

    def take_up_unfinished(self, key: str) -> None:
        """Copy in the state that `accept_unfinished` marked under this key, unless there is state already."""
        for marked in self.folder.parent.glob(f"{key}-*/kept.json"):
            state = Entry(marked.parent).workspace
            if read_record(marked) == {"version": VERSION} and state.exists() and not self.workspace.exists():
                with atomic(self.workspace) as scratch:
                    shutil.copytree(state, scratch)

    def note_use(self, output: Path, lineage: str) -> None:
        use = Use(str(output), lineage, time.time())
        write_json(vars(use), self.folder / "uses" / f"{digest_of(use.output, lineage)}.json")

    @property
    def last_used(self) -> float:
        return max((use.time for use in self.uses()), default=0.0)

    def uses(self) -> list[Use]:
        return [Use(**use) for use in map(read_record, sorted(self.folder.glob("uses/[!.]*.json"))) if use]
