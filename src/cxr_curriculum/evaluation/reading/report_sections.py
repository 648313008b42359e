"""Whole reports from files that give findings and impression apart, with nothing on one side that the other lacks."""

import logging
import re
from collections.abc import Sequence
from itertools import product

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.report_file import REXRANK_SECTIONS, SECTIONS, ReportFile
from cxr_curriculum.evaluation.reading.report_text import PLACEHOLDER

log = logging.getLogger(__name__)
SIDES = ("prediction", "reference")
_HEADING = r"(?:#{1,6} ?)?\*{0,2}\b(?i:findings|impressions?)\*{0,2} ?:\*{0,2}"


def _is_filled(table: pl.DataFrame, name: str) -> bool:
    return name in table.columns and not table[name].str.contains(PLACEHOLDER).all()


def _joined(names: list[str]) -> pl.Expr:
    parts = (pl.when(~pl.col(name).str.contains(PLACEHOLDER)).then(pl.col(name).str.strip_chars()) for name in names)
    return pl.concat_str(parts, separator=" ", ignore_nulls=True)


def _with_headings(names: list[str]) -> pl.Expr:
    """Joins the sections as ReXrank's script writes a reference, with the word None for a missing one."""
    text = pl.format("Findings: {} Impression: {}", *(pl.col(name).fill_null("None") for name in names))
    return pl.when(pl.coalesce(names).is_not_null()).then(text)


def rexrank_references(cells: pl.DataFrame) -> pl.Series:
    """References from ReXrank's two columns. Where no study has one of the sections, the other stands alone."""
    names = [name for name in REXRANK_SECTIONS if _is_filled(cells, name)]
    text = _with_headings(names) if len(names) > 1 else _joined(names or list(REXRANK_SECTIONS)).replace("", None)
    return cells.select(reference=text).to_series()


def impression_and_findings(text: str) -> tuple[str, str]:
    """Splits a text at its headings. What has no heading counts as findings."""
    first, *rest = re.split(f"({_HEADING})", text)
    parts = [("", first), *zip(rest[::2], rest[1::2], strict=True)]
    impression = [part for heading, part in parts if "impression" in heading.lower()]
    return " ".join(impression), " ".join(part for heading, part in parts if "impression" not in heading.lower())


def sections_of(file: ReportFile, side: str) -> list[str]:
    """The sections that make up this side's text. None do where the file gives it whole."""
    return [name for name in SECTIONS if side not in file.table and _is_filled(file.table, f"{side}_{name}")]


def _headed_sections(file: ReportFile, side: str) -> list[str]:
    """The sections of whole texts that all begin with a heading. None are known of other texts."""
    texts = file.table.get_column(side, default=pl.Series([], dtype=pl.String)).replace("", None).drop_nulls()
    if not texts.str.contains(rf"^\s*{_HEADING}").all():
        return []
    headings = texts.str.extract_all(_HEADING).list.join(" ").str.to_lowercase()
    return [name for name in SECTIONS if headings.str.contains(name).any()]


def _only_sections(text: str | None, sections: Sequence[str]) -> str | None:
    """These sections of a text, findings first and without headings. A text without headings stays whole."""
    if not text or not re.search(_HEADING, text):
        return text and text.strip()
    impression, findings = impression_and_findings(text)
    parts = {"findings": findings, "impression": impression}
    return " ".join(parts[name].strip() for name in sections if not re.match(PLACEHOLDER, parts[name]))


def with_whole_reports(files: list[ReportFile], as_leaderboard: bool) -> list[ReportFile]:
    """Texts in sections are joined from the sections that all of them have. Only the leaderboard scores headings."""
    if any(sections_of(file, "prediction") for file in files):
        apart = (_is_filled(file.table, "reference_findings") for file in files)
        files = [
            f.having(f.table.drop("reference", strict=False)) if a else f for f, a in zip(files, apart, strict=True)
        ]
    given = [(file, found) for file in files for side in SIDES if (found := sections_of(file, side))]
    if not given:
        return files
    for file, side in () if as_leaderboard else product(files, SIDES):
        # A weak model may write none of the sections that are asked for, and is then scored as it is.
        found = _headed_sections(file, side)
        if any(all(name in sections for _, sections in given) for name in found):
            given.append((file, found))
    paths = " and ".join(dict.fromkeys(str(file.path) for file, _ in given))
    if not (shared := [name for name in SECTIONS if all(name in found for _, found in given)]):
        raise UserError(f"{paths} have no section in common. Give findings, impressions or both on each side.")
    headed = as_leaderboard and len(shared) > 1
    headed &= all(file.is_rexrank and not sections_of(file, "prediction") for file, _ in given)
    if not headed:
        log.warning("%s: a report is read as its %s. Headings are not scored.", paths, " and ".join(shared))

    def whole(file: ReportFile) -> ReportFile:
        join = _with_headings if headed else _joined
        texts = {side: join([f"{side}_{name}" for name in shared]) for side in SIDES if sections_of(file, side)}
        table = file.table.with_columns(**texts)
        if headed:
            return file.having(table)
        for column in table.select(pl.col("^(prediction|reference)$")):
            kept = SECTIONS if as_leaderboard or column.name in texts else shared
            table = table.with_columns(pl.Series(column.name, [_only_sections(t, kept) for t in column], pl.String))
        return file.having(table)

    return list(map(whole, files))
