"""Whether a result still stands, in the ways that Snakemake does not check."""

import json
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from cxr_curriculum.engine.dag import PlannedJob, first_output
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.store.files import STORE, digest_of, file_digest, read_record
from cxr_curriculum.runtime.store.receipts import Receipt, changed
from cxr_curriculum.storage import write_json

COPIES = STORE / "copies"


@cache  # many jobs may have the same cause
def warn(text: str) -> None:
    print(f"WARNING: {text}", file=sys.stderr)


def is_as_written(job: PlannedJob) -> bool:
    """Whether the files on its receipt are unchanged: those that it wrote, and those that a user's code read."""
    if not (receipt := Receipt.of(first_output(job))):
        return False
    if damaged := changed(receipt.written):
        warn(f"{damaged[0]} is not what its job wrote. It is restored from the store, or made again.")
    if edited := changed(receipt.read):
        warn(f"{edited[0]}, which your code uses, has changed. What rests on it is made again.")
    return not (damaged or edited)


def gives_the_same(job: PlannedJob, python: list[str]) -> bool:
    """Run a job whose spec says `rechecked` into a scratch folder, and compare the bytes."""
    if not job["spec"].get("rechecked"):
        return True
    inputs, outputs = job["files"]
    with TemporaryDirectory() as scratch:
        trial = {name: f"{scratch}/{Path(file).name}" for name, file in outputs.items()}
        flags = ["--spec", json.dumps(job["spec"]), "--files", json.dumps([inputs, trial]), "--log", f"{scratch}/log"]
        if subprocess.run([*python, "-m", jobs.__name__, SCRIPTS, *flags], capture_output=True).returncode:
            return False  # the job itself will say why
        same = all(file_digest(Path(trial[name])) == file_digest(Path(file)) for name, file in outputs.items())
    if not same:
        warn(f"{first_output(job)} is made again: your function gives other numbers. If it draws any, give it a seed.")
    return same


def retire_copies(planned: Sequence[PlannedJob], current: str) -> None:
    """Remove the copies under results/ that would pass for current, should a job fail or nobody ask for them again.

    Those are the copies of what rests on a job that is due and, once others are published, those of another dataset.
    `current` is the folder of this dataset and preset.
    """
    due = {file for job in planned if job["due"] for file in job["outputs"]}
    publishing = [job for job in planned if job["due"] and job["spec"].get("script") == "publish"]
    for record in COPIES.glob("[!.]*.json"):
        copied = read_record(record)
        if copied and (due.intersection(copied["rests_on"]) or (publishing and copied["folder"] != current)):
            for file in (*copied["copies"], record):
                Path(file).unlink(missing_ok=True)
    rests_on: dict[str, set[str]] = {}
    for job in planned:
        behind = {job["outputs"][0]}.union(*(rests_on.get(file, ()) for file in job["inputs"]))
        rests_on |= dict.fromkeys(job["outputs"], behind)
    for copies in (job["outputs"] for job in publishing):
        published = {"folder": current, "copies": copies, "rests_on": sorted(rests_on[copies[0]])}
        write_json(published, COPIES / f"{digest_of(copies)}.json")
        for copy in copies:
            Path(copy).unlink(missing_ok=True)
