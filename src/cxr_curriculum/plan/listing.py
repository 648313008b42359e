"""One digest of all the files in a dataset's folder. It follows their content, so a new file time alone keeps it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from cxr_curriculum.data.reading.files import recall, remember, remembered_digests, walk


@cache
def listing_digest(paths: tuple[Path, ...], memory: Path, frozen: bool = False, skip: tuple[Path, ...] = ()) -> str:
    """A file is read again only if its size or times differ from those remembered in the file `memory`.

    A frozen dataset is not listed, and keeps the digest that it had last, so that freezing it reruns nothing.
    """
    known_as, last_digest = json.dumps(list(map(str, paths))), memory.with_name("digest.json")
    last = recall(last_digest).get(known_as)
    if frozen:
        return last or "frozen"
    files = dict(_named_files(paths, skip))
    contents = list(zip(files, remembered_digests(list(files.values()), memory), strict=True))
    digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()[:16]
    if digest != last:
        remember({known_as: digest}, last_digest)
    return digest


def _named_files(paths: Sequence[Path], skip: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Each file's path, under a name that stays when the dataset is moved."""
    for number, path in enumerate(paths):
        if path.is_file():
            yield str(number), str(path)
        else:
            yield from ((f"{number}/{name}", entry.path.removeprefix("./")) for name, entry in walk(path, skip))
