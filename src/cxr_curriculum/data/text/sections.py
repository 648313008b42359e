"""Finds the findings, impression, indication and history in a free-text report."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from cxr_curriculum.data.catalogue import SECTIONS
from cxr_curriculum.data.headers import (
    ADDENDUM,
    BODY,
    COMPARISON,
    FINAL,
    HEADERS,
    NOTE,
    ORGAN,
    OTHER,
    SUMMARY,
    TECHNIQUE,
    UNKNOWN,
    ExtraHeaders,
    Header,
    before_signature,
    candidates,
    is_bookkeeping,
)
from cxr_curriculum.data.limits import MAX_REPORT_CHARACTERS, REPORT_TOO_LONG
from cxr_curriculum.data.text.checklists import as_statements
from cxr_curriculum.data.text.exams import chest_exam
from cxr_curriculum.data.text.lines import closed, statements, tidy_lines, unwrap
from cxr_curriculum.data.text.markup import without_markup
from cxr_curriculum.data.text.words import first_sentence
from cxr_curriculum.runtime.migrations.tables import with_addendum_columns

CONTEXT = ("indication", "history")
FINDINGS = ("findings", BODY, ORGAN)
IMPRESSION = ("impression", SUMMARY)
ASIDES = (COMPARISON, TECHNIQUE, NOTE)
NO_SECTION, NO_HEADER = "no section", "(a paragraph without a header)"
UNKNOWN_HEADER = pl.Schema({"header": pl.String, "text_is_in": pl.String})

_AFTER_WORD = re.compile(r"[^\W\d_] \Z")


class ParsedReport(NamedTuple):
    sections: dict[str, str]
    unknown_headers: dict[str, str]  # each with the section that its text is in


class _Block(NamedTuple):
    header: Header
    text: str
    indent: int


def plain_report(text: str, extra: ExtraHeaders = ()) -> str:
    """What ingest and the labellers read: no markup, tables as statements, and only the chest's examination."""
    return chest_exam(as_statements(without_markup(text)), extra)


def parse_report(text: str, extra_headers: Mapping[str, Sequence[str]] | None = None) -> ParsedReport:
    """The sections that have text, each on one line, and what looks like a header but has no known meaning.

    `extra_headers` maps a section to further headers for it, in any letter case. Headers under a name
    that is not in `SECTIONS`, such as "other", only end the section before them.
    """
    extra = tuple(
        (name, section if section in SECTIONS else OTHER)
        for section, names in (extra_headers or {}).items()
        for name in names
    )
    text = "\n".join(tidy_lines(plain_report(text, extra))).rstrip()
    headers, unknown = _headers(text, list(candidates(text, extra)))
    blocks = []
    for header, end in zip(headers, [*(header.start for header in headers[1:]), len(text)], strict=False):
        start = header.start if header.kind == ORGAN else header.end
        above = max(0, start - 100)
        blocks.append(_Block(header, text[start:end], len(text[above:start].rpartition("\n")[2])))
    blocks = _report_proper(blocks)
    if not any(block.header.kind == "findings" for block in blocks):
        # The findings may then follow the context without a header, and no model may read them there.
        for at, block in enumerate(blocks):
            if block.header.kind in FINDINGS and not is_bookkeeping(block.text):
                break
            gap = block.text.find("\n\n", len(block.text) - len(block.text.lstrip()))
            if block.header.kind in (*CONTEXT, COMPARISON, TECHNIQUE) and gap > 0 and _has_text(block.text[gap:]):
                blocks[at], unknown[NO_HEADER] = block._replace(text=block.text[:gap]), NO_SECTION
    return ParsedReport(_sections(blocks), unknown)


def _has_text(text: str) -> bool:
    return any(map(str.isalnum, text))


def _headers(text: str, found: list[Header]) -> tuple[list[Header], dict[str, str]]:
    """The candidates that are not simply words of a section, and the unknown ones."""
    uses_capitals = any(header.capitalised and header.kind != UNKNOWN for header in found)
    last_impression = max((header.start for header in found if header.kind == "impression"), default=None)
    headers: list[Header] = []
    unknown: dict[str, str] = {}
    opened: set[str] = set()
    subdivided = False  # the impression starts with a sub-heading, so more will follow
    for header in found:
        kind, current = header.kind, headers[-1].kind if headers else None
        within = "findings" if current in FINDINGS else "impression" if current in IMPRESSION else None
        placed = header.starts_statement or (header.starts_line and header.capitalised)
        looks_like_prose = uses_capitals and not header.capitalised
        if kind == BODY and header.name and within and _only_names_views(text, header):
            header = header._replace(kind=(kind := NOTE))
        if kind == UNKNOWN:
            is_header = within is None and header.starts_statement
            if header.starts_statement and (within is None or text[header.end - 1] == ":"):
                unknown.setdefault(header.name.upper(), within or NO_SECTION)
        elif kind in (BODY, ORGAN):
            if within == "impression":
                subdivided |= header.start <= headers[-1].end + len("\n\n")
                fits = header.starts_line and text[header.start : header.end].isupper() and bool(header.name)
                is_header = fits and kind == BODY and not subdivided and not opened & set(FINDINGS)
            else:
                # Within the findings it is a sub-heading, and without a colon it may be the report's title.
                is_header = within is None and placed and (bool(header.name) or current in CONTEXT)
        elif kind == SUMMARY:
            is_header = placed and (within is None or last_impression is None or last_impression < header.start)
        elif kind == NOTE or (kind in (OTHER, ADDENDUM) and " " not in header.name and header.name != "addendum"):
            is_header = placed
        elif header.sure:
            before = text[max(0, header.start - 2) : header.start]
            after_stop = header.start == 0 or before == "\n\n" or before.rstrip()[-1:] in (".", "!", "?")
            is_new = current is None or (header.starts_statement and kind in SECTIONS and kind not in opened)
            is_header = after_stop or not looks_like_prose or (header.starts_line and is_new)
            # "Communication of Findings:" must not replace the findings that came before.
            if _AFTER_WORD.search(before) and kind in SECTIONS and kind in opened:
                is_header = False
        else:
            has_own_text = header.end < len(text) or kind not in SECTIONS
            is_header = placed and has_own_text and not looks_like_prose and _moves_on(header, opened, within)
        if is_header:
            headers.append(header)
            opened = set() if kind in (ADDENDUM, FINAL) else opened | {kind}
            subdivided = False
    return headers, unknown


def _only_names_views(text: str, header: Header) -> bool:
    rest = text[header.end : header.end + 100].partition("\n")[0]
    return header.starts_line and _has_text(rest) and is_bookkeeping(rest) and not re.search(r"(?i)\bno", rest)


def _moves_on(header: Header, opened: set[str], within: str | None) -> bool:
    """Whether a doubtful header opens a section that is still to come. "Findings discussed with:" does not."""
    if header.kind == "findings":
        return "findings" not in opened and (within is None or header.name in HEADERS["findings"])
    if header.kind in (*CONTEXT, COMPARISON):
        return within is None or header.name in HEADERS[header.kind]
    return header.kind != "impression" or "impression" not in opened


def _report_proper(blocks: list[_Block]) -> list[_Block]:
    """The blocks without addenda and provisional readings, which may come above the report or below it."""
    kinds = [block.header.kind for block in blocks]
    reading = [at for at, kind in enumerate(kinds) if kind in (*FINDINGS, *IMPRESSION) and _has_text(blocks[at].text)]
    if not reading:
        return blocks
    if ADDENDUM in kinds[: reading[0]]:
        start = next((at for at in range(reading[-1]) if kinds[at] == FINAL and kinds[at + 1] != ADDENDUM), 0)
        blocks, kinds = blocks[start:], kinds[start:]
        reading = [at - start for at in reading if at >= start]
    elif FINAL not in kinds[reading[0] :]:
        # Findings that come again after a whole report were added to it, under whatever title.
        whole = max(
            next((at for at in reading if kinds[at] == kind), len(kinds)) for kind in ("findings", "impression")
        )
        kinds = [ADDENDUM if at > whole and kind == "findings" else kind for at, kind in enumerate(kinds)]
    end = next((at for at in range(reading[0], len(kinds)) if kinds[at] == ADDENDUM), len(kinds))
    # "ADDENDUM: Ward told." may also be a mere line between the findings and the impression.
    interrupts = kinds[end + 1 : end + 2] == ["impression"] and "impression" not in kinds[:end]
    return blocks[: end + 2] if interrupts and re.search(r"[^\W\d_]", blocks[end].text) else blocks[:end]


def _sections(blocks: list[_Block]) -> dict[str, str]:
    """Each section's text. Texts under different headers are joined; under the same header, the last wins."""
    named: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for header, lines in _resumed(blocks):
        kind, text = BODY if header.kind == ORGAN else header.kind, " ".join(lines)
        if _has_text(text) and not (kind == BODY and is_bookkeeping(text)):
            named[kind][header.name] = lines
    for section, stand_in in (("findings", BODY), ("impression", SUMMARY)):
        if section not in named and stand_in in named:
            named[section] = named[stand_in]
    return {kind: _joined(list(chain(*texts.values()))) for kind, texts in named.items() if kind in SECTIONS}


def _resumed(blocks: list[_Block]) -> list[tuple[Header, list[str]]]:
    """Each header with its statements. The findings go on after an aside, such as a line on the comparison."""
    last_impression = max((at for at, block in enumerate(blocks) if block.header.kind in IMPRESSION), default=-1)
    has_findings = any(block.header.kind == "findings" for block in blocks)
    parts = []
    interrupted: list[str] | None = None
    for at, (header, text, indent) in enumerate(blocks):
        lines, after_technique = statements(text, indent), blocks[at - 1].header.kind == TECHNIQUE
        if interrupted is None or header.kind not in (*ASIDES, *CONTEXT, BODY, ORGAN):
            # A view may be only the report's title, and what follows a title does not interrupt it.
            is_title = header.kind in (BODY, ORGAN) and (has_findings or is_bookkeeping(text))
            is_open = (header.kind in FINDINGS and not is_title) or (header.kind == "impression" and not lines)
            interrupted = lines if is_open else None
        elif header.kind == ORGAN or (header.kind == BODY and not (interrupted and after_technique)):
            interrupted += lines
            continue
        elif header.kind in ASIDES or (header.kind in CONTEXT and (not interrupted or at < last_impression)):
            lines, rest = _split_aside(header, lines, not interrupted, text.startswith("\n"))
            interrupted += rest
        parts.append((header, lines))
    return parts


def _split_aside(header: Header, lines: list[str], is_empty: bool, below: bool) -> tuple[list[str], list[str]]:
    """An aside's own text, and what belongs to the section around it. `below`: no text is on the header's line."""
    if not lines or (below and not is_empty and header.kind != COMPARISON):
        return lines, []
    if header.starts_line and header.kind != COMPARISON and (len(lines) > 1 or not is_empty):
        return lines[:1], lines[1:]
    first, rest = first_sentence(lines[0])
    # "FINDINGS: Comparison: larger effusion." has no other text that could be the findings.
    is_all = is_empty and header.kind == COMPARISON and (below or len(lines) == 1)
    may_be_finding = is_all or (header.kind in ASIDES and not header.starts_line)
    if may_be_finding and not is_bookkeeping(first):
        return [], lines
    return [first], [rest, *lines[1:]] if rest else lines[1:]


def _joined(lines: list[str]) -> str:
    return " ".join([*map(closed, lines[:-1]), *lines[-1:]])


def with_sections(studies: pl.DataFrame, extra_headers: Mapping[Any, Sequence[str]]) -> pl.DataFrame:
    """The catalogue's studies without `report`, with `unknown_headers`, and with `problem`: why one is unusable."""
    studies = with_addendum_columns(studies)
    texts = pl.col("report", *SECTIONS, "addendum")
    too_long = pl.sum_horizontal(texts.str.len_chars()) > MAX_REPORT_CHARACTERS
    studies = studies.with_columns(problem=pl.when(too_long).then(pl.lit(REPORT_TOO_LONG)))
    studies = studies.with_columns(pl.when(pl.col("problem").is_null()).then(texts.str.normalize("NFC")))
    found = pl.DataFrame(
        (_row(parse_report(report, extra_headers)) if report else {} for report in studies["report"]),
        schema={**dict.fromkeys(SECTIONS, pl.String), "unknown_headers": pl.List(pl.Struct(UNKNOWN_HEADER))},
    )
    given = {name: pl.Series(name, map(_given, studies[name]), pl.String) for name in SECTIONS}
    return studies.drop("report").with_columns(
        *(given[name].fill_null(found[name]) for name in SECTIONS), found["unknown_headers"]
    )


def _row(report: ParsedReport) -> dict[str, Any]:
    unknown = [{"header": header, "text_is_in": section} for header, section in report.unknown_headers.items()]
    return {**report.sections, "unknown_headers": unknown}


def _given(text: str | None) -> str | None:
    """Cleans a section that came as a column of its own, and cuts off any signature."""
    return unwrap(before_signature("\n".join(tidy_lines(plain_report(text))))) or None if text else None
