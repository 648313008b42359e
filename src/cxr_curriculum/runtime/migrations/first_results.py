"""Takes over a `results/` folder that release 0.1, which had no store, left behind.

Its files are put into the store as they lie, before any job overwrites them. After `cxr keep`, a job adopts the file
of its own name from there, if that was made from the same inputs and, where it records them, with the same settings.
"""

import hashlib
import json
import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cxr_curriculum.runtime.store.entries import Entry
from cxr_curriculum.runtime.store.files import RESULTS, STORE, content_of, place, read_record
from cxr_curriculum.storage import read_json, write_json

log = logging.getLogger(__name__)
Files = dict[str, Any]  # a path, or a list of them, by name

LEFT = STORE / "release-0.1"
CODE = "release_0.1"
_STARTED, _ACCEPTED = STORE / "store.json", LEFT / "accepted.json"
_UNRECORDED = {"replacement": True, "batching_ends": False}  # how its curricula drew their batches
# The inputs of its three training rules, in the order in which they entered a fingerprint.
_INPUT_ORDERS = (
    ("pooled", "regions", "order", "duration", "train", "val", "vocabulary", "tags"),
    ("order", "duration", "train", "val", "vocabulary", "pixels", "pretrained", "labels"),
    ("train", "val", "vocabulary", "grids", "findings", "styles", "findings_head", "styles_head"),
)


def take_over() -> bool:
    """Whether there was anything to take over. A killed attempt is carried on by the next."""
    if _STARTED.exists():
        return False
    datasets = [folder for folder in RESULTS.glob("[!.]*") if (folder / "pixels").is_dir()]
    for dataset in datasets:
        for cache in [each for each in dataset.rglob(".cache") if each.parent != dataset]:
            left(cache).parent.mkdir(parents=True, exist_ok=True)
            cache.rename(left(cache))
        for file in dataset.rglob("*"):
            if file.is_file() and not {".cache", "logs", "raw"} & set(file.relative_to(dataset).parts):
                place(file, left(file))
                shutil.copystat(file, left(file))  # `cxr keep` compares its time with that of the user's code
    write_json({}, _STARTED)
    return bool(datasets)


def left(path: Path) -> Path:
    return LEFT / path.relative_to(RESULTS) if path.is_relative_to(RESULTS) else path


def accept(lineages: Mapping[str, str]) -> None:
    """That release recorded no settings for its encoders and labels, so those of the first `cxr keep` stand for them.

    `lineages` are by each job's first output.
    """
    accepted = {output: [lineage, time.strftime("%Y-%m-%d")] for output, lineage in lineages.items()}
    write_json({"jobs": accepted | _accepted()}, _ACCEPTED)


def _accepted() -> dict[str, list[str]]:
    return (read_record(_ACCEPTED) or {}).get("jobs", {})


def accepted_on(output: Path, lineage: str) -> str | None:
    accepted, date = _accepted().get(str(output), (None, None))
    return date if accepted == lineage else None


def _leaves(values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        yield name, value
        if isinstance(value, Mapping):
            yield from _leaves(value)


def same_settings(provenance: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    """Settings have moved within a job's values since, but have kept their own names."""
    now = defaultdict(list)
    for name, value in _leaves(values):
        now[name].append(value)
    recorded = [(name, value) for name, value in _leaves(provenance["settings"]) if not isinstance(value, Mapping)]
    return all(value in now[name] for name, value in [*recorded, *_UNRECORDED.items()] if name in now)


def _made_from(provenance: Mapping[str, Any], inputs: Files, pretrained: Sequence[str]) -> bool:
    """That release could leave a run beside newer inputs than its own."""
    spec = json.dumps({"code": provenance["code_digest"], "values": provenance["settings"]}, sort_keys=True)
    files = [digest for digest in pretrained if len(digest) == 64]  # a hub revision is shorter, and did not count
    digests = {name: [content_of(path)] for name, path in inputs.items()} | {"pretrained": files}
    parts = ([spec, *(digest for name in order for digest in digests.get(name, []))] for order in _INPUT_ORDERS)
    return provenance["fingerprint"] in {hashlib.sha256(json.dumps(each).encode()).hexdigest()[:20] for each in parts}


def _as_left(inputs: Files) -> Files:
    return {name: list(map(left, each)) if isinstance(each, list) else left(each) for name, each in inputs.items()}


def _had_these_inputs(inputs: Files, contents: Callable[[Files], object]) -> bool:
    try:
        return contents(_as_left(inputs)) == contents(inputs)
    except FileNotFoundError:
        return False


def adopt(
    outputs: Sequence[Path],
    inputs: Files,
    values: Mapping[str, Any],
    pretrained: Sequence[str],
    contents: Callable[[Files], object],
    workspace: Path,
) -> bool:
    """Whether the outputs are in place. Failing that, an interrupted job's state is put into the `workspace`."""
    # A prepared file's own settings are on no record, and making it again shows whether they were the same.
    if values.get("values") or not _had_these_inputs(inputs, contents):
        return False
    if not all(left(output).is_file() for output in outputs):
        for unfinished in left(outputs[0].parent / ".cache" / outputs[0].name).glob("*.unfinished"):
            if not workspace.exists():
                shutil.copytree(unfinished, workspace)
        return False
    if (recorded := left(outputs[0].with_name("provenance.json"))) in map(left, outputs):
        provenance = read_json(recorded)
        if not (same_settings(provenance, values) and _made_from(provenance, _as_left(inputs), pretrained)):
            return False
    for output in outputs:
        place(left(output), output)
    return True


def adopted_entry(
    own: Entry, job: Any, outputs: Sequence[Path], lineage: str, contents: Callable[[Files], object], about: Files
) -> Entry | None:
    """The entry made from what that release left for this `jobs.Job`, if `cxr keep` accepted it and it still fits."""
    spec = job.spec
    date = accepted_on(outputs[0], lineage + spec["own_code"])
    pretrained = [digest for digests in spec["content"].values() for digest in digests]
    if not date or not adopt(outputs, job.inputs, spec["values"], pretrained, contents, own.workspace):
        return None
    adopted = Entry.at(own.kind, own.key, CODE)
    adopted.save(outputs, about | {"accepted": {own.code: date}})
    return adopted
