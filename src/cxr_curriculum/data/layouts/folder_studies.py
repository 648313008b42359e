"""From the rows of a `folder` dataset to its studies: which are wanted, and each one's report, split and time."""

import logging
import re
from collections import defaultdict
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import SECTIONS
from cxr_curriculum.data.layouts.folder_sheet import IDS, as_number, check_ids, find_sheet, first_clash
from cxr_curriculum.data.reading.dates import read_clock, read_dates
from cxr_curriculum.data.reading.sheets import MissingColumn, read_list, read_sheet, refuse_rows
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
TEXTS = ("report", *SECTIONS)
ADDENDUM_WORDS = ("addendum", "addenda", "addended", "amendment", "correction", "supplementary report", "nachtrag")
_BEFORE_ADDENDUM_WORD = r"[\W_]*(?:(?:final|report|begin|start|of|first|second|third|\d+\w?\w?)[\W_]+){0,4}"
_STUDY = "id"  # in a list to exclude: a study id or an accession number


def unwanted_studies(ids: pl.DataFrame, root: Path, settings: FolderSettings) -> pl.Series:
    """The studies that `exclude` names. `ids` has each study's ids, in as many rows as that takes."""
    studies_of: dict[tuple[str, str], set[str]] = defaultdict(set)
    for role in IDS:
        for name, study in ids.select(name=role, study="study_id").drop_nulls().iter_rows():
            for kind in (role, _STUDY) if role != "patient_id" else (role,):
                studies_of[kind, name].add(study)
    similar = {(kind, as_number(name)): name for kind, name in studies_of}

    unwanted: set[str] = set()
    unmatched = []
    for place, names in _exclusion_list(root, settings):
        # A row that names a study and its patient means that study alone.
        wanted = {kind: name for kind, name in names.items() if kind != "patient_id"} or names
        found = set().union(*(studies_of.get(entry, ()) for entry in wanted.items()))
        unwanted |= found
        for kind, name in wanted.items() if not found else ():
            if other := similar.get((kind, as_number(name))):
                raise UserError(f"{place}: the dataset has no {name}, but it has {other}. Spell the id as it does.")
            if kind == _STUDY and ("patient_id", name) in studies_of:
                raise UserError(
                    f"{place}: {name} is a patient, not a study. To leave out patients, set `exclude` to a file with "
                    "the header patient_id."
                )
        if not found:
            unmatched.append(place)
    if unmatched:
        log.warning("%d entries to exclude match no study. The first is at %s.", len(unmatched), unmatched[0])
    return pl.Series(sorted(unwanted), dtype=pl.String)


def _exclusion_list(root: Path, settings: FolderSettings) -> list[tuple[str, dict[str, str]]]:
    """Each entry's place, for messages, and its ids by kind."""
    if not isinstance(settings.exclude, Path):
        return [(f"`exclude`, entry {at}", {_STUDY: name.strip()}) for at, name in enumerate(settings.exclude, 1)]
    path = find_sheet(root, settings, "exclude")
    kinds = {name: kind for kind in IDS if (name := getattr(settings.columns, kind))} | {kind: kind for kind in IDS}
    kinds = {_STUDY: _STUDY} | kinds
    try:
        sheet = read_sheet(path, [tuple(kinds)], encoding=settings.encoding, line_column="\0line")
    except MissingColumn:
        if (entries := read_list(path, settings.encoding)) is None:
            raise UserError(
                f"{path} has several entries on a line, and no column called {' or '.join(kinds)}. "
                "Give the ids that `exclude` means one of these headers, or list one id a line."
            ) from None
        if not entries:
            raise UserError(f"{path} is empty. List the ids to leave out, or remove `exclude`.") from None
        kinds, sheet = {_STUDY: _STUDY}, pl.DataFrame(entries, {"\0line": pl.Int64, _STUDY: pl.String}, orient="row")
    if sheet.is_empty():
        log.warning("%s has no rows below its header, so `exclude` leaves nothing out.", path)
    for name in kinds:
        check_ids(sheet.select(study_id=pl.col(name), line=pl.col("\0line")), path)
    return [
        (f"{path}, line {row[-1]}", names)
        for row in sheet.select(*kinds, "\0line").iter_rows()
        if (names := {kind: cell for kind, cell in zip(kinds.values(), row, strict=False) if cell})
    ]


def merge_studies(rows: pl.DataFrame, path: Path, settings: FolderSettings) -> pl.DataFrame:
    """One row a study, in the order of their ids. With several rows, a study's fields are repeated or given once."""
    rows = _with_split_names(rows, path).with_columns(study_time=_times(rows, path, settings))
    for field in ("patient_id", "split"):
        _check_agree(rows, field, path, settings)
    rows, addenda = _set_addenda_apart(rows.with_columns(pl.col(TEXTS).str.replace_all("\r\n?", "\n")), settings)
    for field in TEXTS:
        _check_agree(rows, field, path, settings)

    # An addendum's row often bears the day on which it was written, which is later.
    fields = pl.col("patient_id", "split", *TEXTS).drop_nulls().first()
    studies = rows.group_by("study_id").agg(fields, pl.min("study_time", "line")).sort("study_id")
    added = pl.col("study_id").replace_strict(addenda, default=None, return_dtype=pl.String)
    return studies.with_columns(addendum=added, addendum_counts=settings.addenda == "impression")


def _check_agree(rows: pl.DataFrame, field: str, path: Path, settings: FolderSettings) -> None:
    if lines := first_clash(rows, "study_id", field):
        remedy = "Correct one"
        if field in TEXTS:
            remedy = (
                "If one is an addendum, start it with that word or one of `addendum_words`, or say so in the column "
                "`columns.report_type`. Otherwise keep one"
            )
        or_null = "" if "study_id" in settings.columns.given() else " (or to null)"
        raise UserError(
            f"{path}, {lines}: the same study has two different values for `{field}`. {remedy}, "
            f"or set `columns.study_id` to a column that tells the studies apart{or_null}."
        )


def _set_addenda_apart(rows: pl.DataFrame, settings: FolderSettings) -> tuple[pl.DataFrame, dict[str, str]]:
    """The rows with the texts of addenda blanked, and each study's addendum by its id."""
    words = "|".join(map(re.escape, (*ADDENDUM_WORDS, *settings.addendum_words)))
    opening = re.compile(rf"{_BEFORE_ADDENDUM_WORD}(?:{words})\b", re.IGNORECASE)
    versions = rows.select("study_id", "report_type", *TEXTS, "line").filter(
        pl.any_horizontal(pl.col(TEXTS).is_not_null())
    )
    versions = versions.filter(pl.struct(TEXTS).n_unique().over("study_id") > 1)
    by_study = defaultdict(list)
    for study, kind, *texts, line in versions.iter_rows():
        marked = any(opening.match(text) for text in (kind, *texts) if text)
        by_study[study].append((marked, sum(len(text or "") for text in texts), [text or "" for text in texts], line))

    addenda, lines = {}, []
    for study, found in by_study.items():
        # Some systems write the whole report again with each addendum, so the shorter texts are taken out of it.
        (_, _, original, _), *others = sorted(found)
        known = [text for text in original if text]
        added: dict[tuple[str, ...], list[str]] = {}
        for marked, _, texts, line in others:
            rest = [new for text in texts if (new := _without(text, known))]
            if marked or tuple(texts) in added or (rest and all(map(opening.match, rest))):
                lines.append(line)
                added.setdefault(tuple(texts), rest)
                known += rest
        bodies = (re.sub(rf"(?i)^{opening.pattern}[\s:*=#-]*", "", text) for rest in added.values() for text in rest)
        if addendum := "\n".join(filter(None, bodies)):
            addenda[study] = addendum
    if addenda and settings.addenda == "apart":
        log.warning(
            "%d studies have an addendum in a further row. It is kept in the column `addendum` of studies.parquet, "
            "and is labelled and trained on only with `addenda: impression`.",
            len(addenda),
        )
    return rows.with_columns(pl.when(~pl.col("line").is_in(lines)).then(pl.col(TEXTS))), addenda


def _without(text: str, known: list[str]) -> str:
    """The text less the `known` texts at its ends. In the middle, one such as "Normal." may be part of a sentence."""
    for part in (*known, *known):
        text = text.removeprefix(part) if text.startswith(part) else text.removesuffix(f"\n{part}")
        text = text.strip()
    return text


def _with_split_names(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    if not rows["split"].count():
        return rows
    written = pl.col("split")
    split = written.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    split = split.replace_strict(SPLIT_NAMES, default=None)
    faults = {
        "the split must be train, val or test": written.is_not_null() & split.is_null(),
        "the split is empty, though other studies have one": written.is_null().all().over("study_id"),
    }
    remedy = "name the study under `exclude`, or set `columns.split` to null for a random split by patient"
    for cause, is_faulty in faults.items():
        refuse_rows(rows, is_faulty, path, f"{cause}. Correct that cell, {remedy}.")
    return rows.with_columns(split)


def _times(rows: pl.DataFrame, path: Path, settings: FolderSettings) -> pl.Series:
    """Each row's date and time. `study_time` is the time of day beside a `study_date`, and alone may hold both."""
    cells, lines = rows["study_time"], rows["line"]
    clocks = {cell: read_clock(cell) for cell in cells.drop_nulls().unique()}
    role = "study_date" if rows["study_date"].count() or None not in clocks.values() else "study_time"
    moments = read_dates(rows[role], lines, path, settings.date_order, f"columns.{role}")
    if role == "study_time" or not clocks:
        return moments
    # What is no time of day is a whole date, as a workbook's cells often are.
    is_clock = pl.Series([clocks.get(cell) is not None for cell in cells])
    whole = read_dates(cells.set(is_clock, None), lines, path, settings.date_order, "columns.study_time")
    clock = pl.Series([clocks.get(cell) for cell in cells], dtype=pl.Time).fill_null(whole.dt.time())
    return pl.select(pl.lit(moments).dt.combine(pl.lit(clock))).to_series().fill_null(moments)
