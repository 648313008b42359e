"""Many studies to one file of predictions, taking up where an earlier run stopped."""

import json
import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl
import torch
from filelock import FileLock, Timeout
from tqdm import tqdm

from cxr_curriculum.data.catalogue import EXCLUSION_SCHEMA
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.report_file import REXRANK_SECTIONS
from cxr_curriculum.evaluation.reading.report_sections import rexrank_references
from cxr_curriculum.prediction.export import Export, code_behind, read_export
from cxr_curriculum.prediction.studies import Study, StudyList, read_studies, text_of
from cxr_curriculum.prediction.writer import BATCH_SIZE, PAGE, ReportWriter, Written
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.runtime.store.files import digest_of, file_digest
from cxr_curriculum.storage import write_csv, write_table, write_text

log = logging.getLogger(__name__)
_WRITERS = {
    ".csv": write_csv,
    ".parquet": write_table,
    ".json": lambda table, path: write_text(table.write_json(), path),
    ".jsonl": lambda table, path: write_text(table.write_ndjson(), path),
}


def predict_studies(
    model: Path,
    studies: Path,
    out: Path,
    root: Path | None = None,
    settings: FolderSettings | None = None,
    device: str | None = None,
    batch_size: int = BATCH_SIZE,
) -> str:
    """Writes `out`, and beside it what was left out. Gives a few lines for the user."""
    if out.suffix.lower() not in _WRITERS or out.is_dir():
        raise UserError(f"{out} cannot take the reports. Name a file that ends in {', '.join(_WRITERS)}.")
    left_out, references = (out.with_name(f"{out.name}.{name}.csv") for name in ("exclusions", "references"))
    if device and not (device == "cpu" or device in _gpus()):
        raise UserError(f"There is no device {device} here. Give one of: {', '.join(['cpu', *_gpus()])}.")
    export = read_export(model)
    settings = (settings or FolderSettings()).model_copy(update={"test_only": True})
    listing = read_studies(studies, root, settings, [out, left_out, references])
    listing = listing.with_priors() if export.prior else listing
    with _journal(out) as journal:
        device = device or str(choose_device())
        written, earlier = _write_all(model, export, listing, journal, device, batch_size, settings.chest_only)
        done = {study: each for study, each in written.items() if not each.problem}
        exclusions = _exclusions(listing, written)
        for stale in (left_out, references):
            stale.unlink(missing_ok=True)
        if len(exclusions):
            write_csv(exclusions, left_out)
        for reason, count in exclusions.group_by("reason", maintain_order=True).len().iter_rows():
            log.warning("Left out, and listed in %s: %d × %s.", left_out, count, reason)
        if not done:
            raise UserError(f"No study of {studies} could be read, so {out} is not written. See {left_out}.")
        table = _table(export, listing, done)
        if listing.entries is not None and out.suffix.lower() == ".json":
            _write_rexrank(listing.entries, done, out)
            protocol, scorable = "rexrank", _leaderboard_references(listing)
            total = len(listing.entries)
        else:
            _WRITERS[out.suffix.lower()](table if table["reference"].count() else table.drop("reference"), out)
            protocol, scorable = export.examples.protocol, table.drop_nulls("reference").select("id", "reference")
            total = len(table)

        resumed = f", {earlier} of them from an earlier run" if earlier else ""
        summary = f"{out}: reports for {len(done)} studies{resumed}"
        if scorable.is_empty():
            return f"{summary}."
        command = ["cxr", "score", str(out), "--protocol", protocol]
        if len(scorable) < total:  # `cxr score` takes an empty reference for a mistake
            write_csv(scorable, references)
            command += ["--references", str(references)]
        return f"{summary}. To score the {len(scorable)} with a reference:\n  {shlex.join(command)}"


def _gpus() -> list[str]:
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cuda", *cards] if cards else []


@contextmanager
def _journal(out: Path) -> Iterator[IO[bytes]]:
    """A line for each report that was written for `out`. It stays, so that mending one study redoes that alone."""
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            FileLock(out.with_name(f".{out.name}.lock"), blocking=False),
            out.with_name(f".{out.name}.progress").open("ab+") as journal,
        ):
            yield journal
    except Timeout:
        raise UserError(f"Another run is writing {out}. Wait for it, or name another file.") from None


def _fingerprint(study: Study) -> list[object]:
    """All that its report depends on, apart from the model."""
    contents: list[str | None] = []
    for path in map(Path, study.images):
        try:
            contents.append(file_digest(path) if path.is_file() else None)
        except OSError:
            contents.append(None)
    prior = [_fingerprint(study.prior), study.prior.report] if study.prior else []
    return [contents, study.context, study.views, study.guess_views, study.may_be_pages, *prior]


def _write_all(
    model: Path, export: Export, listing: StudyList, journal: IO[bytes], device: str, batch_size: int, chest_only: bool
) -> tuple[dict[str, Written], int]:
    """Each study's report, and how many came from the journal: those of the same model, code, device and input."""
    known: dict[str, Written] = {}
    journal.seek(0)
    for line in journal:
        with suppress(ValueError, TypeError):  # a line that a kill has cut short
            key, *fields = json.loads(line)
            known[key] = Written(*fields)
    journal.write(b"\n")
    code = sorted(map(file_digest, code_behind(export)[0].values()))
    maker = digest_of(export.model_dump(mode="json"), code, device.partition(":")[0], chest_only)
    checked = tqdm(listing.studies.items(), "Checking", unit="study", disable=None, delay=2, leave=False)
    keys = {name: digest_of(maker, name, _fingerprint(study)) for name, study in checked}
    written = {name: known[key] for name, key in keys.items() if key in known}
    earlier, pending = len(written), [name for name in keys if name not in written]
    if pending:
        writer = ReportWriter(model, device, chest_only)
        results = writer.write_many((listing.studies[name] for name in pending), batch_size)
        shown = tqdm(results, "Writing", len(keys), initial=earlier, unit="study", disable=None)
        for name, result in zip(pending, shown, strict=True):
            written[name] = result
            if not result.problem:
                journal.write(json.dumps([keys[name], *result]).encode() + b"\n")
                journal.flush()
    return {name: written[name] for name in keys}, earlier


def _relative(listing: StudyList, study: str, place: int) -> str:
    return os.path.relpath(listing.studies[study].images[place], listing.root)


def _exclusions(listing: StudyList, written: dict[str, Written]) -> pl.DataFrame:
    rows = [(study, each.problem) for study, each in written.items() if each.problem]
    rows += [(_relative(listing, study, at), PAGE) for study, each in written.items() for at in each.pages]
    rows += [(_relative(listing, study, at), why) for study, each in written.items() for at, why in each.other_parts]
    return pl.concat([listing.exclusions, pl.DataFrame(rows, EXCLUSION_SCHEMA, orient="row")])


def _table(export: Export, listing: StudyList, done: dict[str, Written]) -> pl.DataFrame:
    """The output table. A reference is the report as the model was trained to write it, whatever the study's views."""
    frontals = listing.reports.select("study_id", image_id="study_id", view=pl.lit("PA"))
    examples, _ = registry.load(export.examples.function)(listing.reports, frontals, **dict(export.examples.values))
    rows = [
        (study, "; ".join(_relative(listing, study, at) for at in each.shown), each.report)
        for study, each in done.items()
    ]
    table = pl.DataFrame(rows, dict.fromkeys(("study_id", "images", "prediction"), pl.String), orient="row")
    for other in (listing.reports.select("study_id", "patient_id"), examples.select("study_id", "reference")):
        table = table.join(other.unique("study_id", keep="first"), "study_id", "left", maintain_order="left")
    return table.select(pl.col("study_id").alias("id"), "patient_id", "images", "reference", "prediction")


def _write_rexrank(entries: dict[str, object], done: dict[str, Written], out: Path) -> None:
    """Writes ReXrank's JSON. Its script needs a prediction in every entry, so a study that failed has an empty one."""
    filled = {
        study: (entry if isinstance(entry, dict) else {})
        | {"model_prediction": done[study].report if study in done else ""}
        for study, entry in entries.items()
    }
    write_text(json.dumps(filled, indent=1) + "\n", out)


def _leaderboard_references(listing: StudyList) -> pl.DataFrame:
    entries = {study: entry for study, entry in (listing.entries or {}).items() if isinstance(entry, dict)}
    sections = {name: [text_of(entry, name) for entry in entries.values()] for name in REXRANK_SECTIONS}
    cells = pl.DataFrame({"id": list(entries), **sections}, dict.fromkeys(["id", *sections], pl.String))
    return cells.select("id", rexrank_references(cells)).drop_nulls()
