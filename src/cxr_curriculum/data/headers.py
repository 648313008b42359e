"""The headers of radiology reports: their names, the ways in which they are typed, and where a text may hold one."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA

from cxr_curriculum.data.catalogue import SECTIONS
from cxr_curriculum.data.text.lines import NARROWEST_WRAP, dangles, is_finished, opens_statement

# The kinds of header besides the four sections.
COMPARISON, TECHNIQUE, NOTE = "comparison", "technique", "note"  # their own text is not kept
BODY = "body"  # names a view or the report as such; gives the findings if nothing else does
ORGAN = "organ"  # the same, and stays in the text
SUMMARY = "summary"  # gives the impression if nothing else does
ADDENDUM, FINAL = "addendum", "final"  # text from after or before the report proper, and that report's start
OTHER = "other"  # ends the section before it for good, as a signature does
UNKNOWN = "unknown"


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split(", "))


HEADERS = {
    "impression": _names("impression, impressions, conclusion, conclusions"),
    "findings": _names("findings, finding, reference findings"),
    "indication": _names(
        "indication, indications, clinical indication, clinical indications, clinical question, reason for exam, "
        "reason for examination, reason for this examination, reason for study, reason for referral, "
        "reason for request, reason for the exam, reason for the examination, reason for the study"
    ),
    "history": _names(
        "history, clinical history, clinical information, patient history, clinical details, clinical data, "
        "clinical info, clinical notes, clinical statement, clinical findings, medical history, "
        "past medical history, history of present illness, underlying medical condition, hx"
    ),
    SUMMARY: _names("summary, opinion, assessment, clinical impression"),
    BODY: _names("report, description, observation, observations, result, results, interpretation, discussion"),
    COMPARISON: _names(
        "comparison, comparisons, comparison exam, comparison study, comparison studies, comparison film, "
        "comparison films, reference exam, reference examination"
    ),
    TECHNIQUE: _names("technique, examination, exam, type of examination, study"),
    NOTE: _names(
        "recommendation, recommendations, notification, comment, comments, date, study date, exam date, procedure, "
        "procedure comments, view, views, number of views, projection, projections, accession number, dose, "
        "date of exam, date of examination, date of study"
    ),
    ADDENDUM: _names(
        "addendum, amendment, correction, erratum, corrected report, revised report, supplementary report, "
        "supplemental report, additional report, wet read, wetread, preliminary report, provisional report, pfi, "
        "provisional findings impression, preliminary findings, preliminary impression, update, "
        "revised findings, revised impression, corrected findings, corrected impression"
    ),
    FINAL: _names("final report, original report, end of addendum, end addendum, addendum ends"),
    OTHER: _names(
        "electronically signed by, signed by, dictated by, reported by, end of impression, end of report, signed, "
        "signature, radiologist, attending, resident, workstation id"
    ),
}
_MISSPELT = ("findings", "impression", "indication", "comparison", "comparisons", "conclusion")
_JOINER = re.compile(r" ?[/&+,] ?(?:and )?| and ")
_SECOND_PART = _names("plan, advice, follow-up, follow up, suggestions, diagnosis, symptoms, reason, question")
_MODIFIER = re.compile(r"^(?:(?:final|overall|radiolog\w+(?:'s)?|radiographic|imaging|diagnostic|pertinent) )+")
_BRACKET = re.compile(r" ?\([^()]*\)$")
# "Incidental findings:" lies inside a section, and "family history:" is not the patient's.
_QUALIFIED = re.compile(r"(?i)\b(?:additional|other|incidental|critical|family|social|prior|previous) $")

VIEW = r"chest|thorax|cxr|pa|ap|lateral|lat|frontal|portable|upright|supine|erect|views?|radiographs?|x-?rays?"
BESIDE_VIEW = (
    r"films?|images?|and|of|the|single|one|two|three|semi|bedside|left|right|decubitus|obliques?|ribs?|bone|windows?|"
    r"xr|only|performed|obtained|dated|from|on|at|[ap]m"
)
_ORGAN = (
    r"lungs?|pleurae?|pleural|heart|cardiac|cardiovascular|(?:cardio)?mediastin(?:um|al)|hila|airways?|bones?|osseous|"
    r"skeleton|tissues?|lines?|tubes?|devices?|hardware|diaphragm|abdomen|ribs?|wall|vasculature|parenchyma"
)
_BESIDE_ORGAN = r"and|left|right|upper|soft|chest|support|pulmonary|size|silhouette|spaces?|structures|fields|windows?"
_WHEN = (
    r"none|no|not|available|prior|previous|last|earlier|yesterday|today|ago|days?|weeks?|months?|years?|"
    r"study|studies|exam|examination|ct|with|to|a|is|was|were|made"
)
_WORD = re.compile(r"x-rays?|[^\W\d_]+")


def _made_of(text: str, *vocabularies: str) -> bool:
    return all(re.fullmatch("|".join(vocabularies), word) for word in _WORD.findall(text.lower()))


def is_bookkeeping(text: str) -> bool:
    """True if the text only names views, dates and earlier films, and so states no finding."""
    return _made_of(text, VIEW, BESIDE_VIEW, _WHEN)


class Header(NamedTuple):
    kind: str
    name: str  # in lower case
    start: int  # with any decoration
    end: int
    starts_line: bool
    starts_statement: bool
    capitalised: bool
    sure: bool  # a known name, before a colon or alone on its line


ExtraHeaders = tuple[tuple[str, str], ...]  # the user's own names, each with its kind


@cache
def _kinds(extra: ExtraHeaders) -> dict[str, str]:
    built_in = [(name, kind) for kind, names in HEADERS.items() for name in names]
    kinds = {" ".join(name.replace(":", " ").split()).lower(): kind for name, kind in (*built_in, *extra)}
    kinds.pop("", None)
    return kinds


@lru_cache(maxsize=2**14)
def _known_kind(name: str, extra: ExtraHeaders) -> str | None:
    """The kind of a known name, one typing error from it, or several joined as in "impression and plan"."""
    kinds = _kinds(extra)
    if name in kinds:
        return kinds[name]
    found: set[str] = set()
    for part in _JOINER.split(_MODIFIER.sub("", _BRACKET.sub("", name))):
        similar = (word for word in _MISSPELT if part.isalpha() and OSA.distance(part, word) == 1)
        meant = part if part in kinds else next(similar, None)
        if meant is None and not (found and part in _SECOND_PART):
            return None
        found.add(kinds[meant] if meant else NOTE)
    if found >= {"findings", SUMMARY}:
        return "impression"
    return next(kind for kind in HEADERS if kind in found)


@lru_cache(maxsize=2**14)
def _likely_kind(label: str) -> str | None:
    """The kind of a label that starts a statement and is no known name. None if it looks like prose."""
    words = _WORD.findall(label.lower())
    if any(re.fullmatch(_ORGAN, word) for word in words) and _made_of(label, _ORGAN, _BESIDE_ORGAN):
        return ORGAN
    if any(re.fullmatch(VIEW, word) for word in words) and _made_of(label, VIEW, BESIDE_VIEW):
        return BODY
    typed = _WORD.findall(label)
    titled = all(word[0].isupper() or len(word) <= len("and") for word in typed) or len(typed) <= 2
    titled = titled or (len(words) <= 5 and words[0] in (*HEADERS["impression"], *HEADERS["findings"]))
    if not (typed and label[0].isupper() and titled and len(typed) <= 8):
        return None
    if not _QUALIFIED.match(words[0] + " "):
        for kind in ("impression", "findings", "indication", "history", COMPARISON):
            if set(words) & set(HEADERS[kind][:4]):
                return kind
        if {"chest", "portable"} & set(words) and label.isupper() and not {"pain", "tube", "ct"} & set(words):
            return BODY
    personal = {"dr", "mr", "mrs", "ms", "md"} & set(words) or any(map(str.isdigit, label))
    return None if personal or (len(words) > 4 and not label.isupper()) else UNKNOWN


_LEAD = r"(?:[*#=\[<>•-]{1,40} ?){0,3}"
_LINE_LEAD = re.compile(rf"{_LEAD}(?:(?:\d|[IV]{{1,3}})[.)] {_LEAD})?")
_TRAIL = " *#=]>-"
_AFTER_STOP = re.compile(rf"(?<=[.!?] ){_LEAD}")
_COLON = re.compile(r"[:：](?!(?<=\d:)\d)(?:\*+|-(?= |$))?")
_WORD_START = re.compile(r"(?<!\w)(?=\S)")
_WITHOUT_COLON = re.compile(
    r"(?P<label>[^\W\d_][\w /&'()-]{1,50}?)"
    r"(?: ?[*\]>]+ ?[-–—.]?| ?[-–—=]+(?= |$)| [-–—]+|[–—]|-(?=[A-Z][a-z])|[.;](?= |$))"
)
_FIRST_WORDS = re.compile(r"(?P<label>[A-Z]{4,}(?: [A-Z]{3,}){0,2}(?= [A-Z]?[a-z\d])|[A-Z][A-Za-z]+) ")
_ADDENDUM = re.compile(
    r"(?i)(?:(?:final|report|begin|start of|first|second|late) )?(?:addend(?:um|a|ed)|amend(?:ed|ment))\b(?! ends)|"
    r"(?:this )?report (?:has been|was) (?:amended|addended|corrected)"
)
_SIGNED = (
    r"signed|dictated|reported|read|interpreted|transcribed|verified|approved|authori[sz]ed|authenticated|"
    r"finali[sz]ed|reviewed|validated|attested"
)
_SIGNATURE = re.compile(
    r"(?i)(?:(?:this|the) )?(?:(?:final )?(?:report|document|study|exam|examination) (?:(?:was|is|has been) )?)?"
    r"(?:(?:electronically|digitally) (?:signed|authenticated|verified|approved|reviewed)|e-?signed|"
    r"electronic signature|/s/|"
    r"(?:signed(?: off| out)?|dictated|transcribed|approved|authori[sz]ed|finali[sz]ed)(?: on\b| at\b| date|:)|"
    r"(?:reporting|interpreting|reading|signing|attending|staff) (?:radiologist|physician|doctor|provider):|"
    rf"(?:(?:{_SIGNED}),? (?:and )?(?:electronically )?){{1,3}}by\b(?! (?:ct|mri|(?:tele)?phone|the patient)\b))|"
    r"i(?:, [^,]{1,40},)? (?:have )?(?:personally )?reviewed (?:the|this|these)\b|by (?:my )?electronic|"
    r"thank you for\b"
)
_SIGNED_ANYWHERE = re.compile(r"(?<=\w )(?<!was )(?<!and )(?<!been )Electronically [Ss]igned")
_NAME = r"(?:[A-Z][\w'-]*\.?|_{3})"
_SIGNER = re.compile(
    rf"(?:D[Rr]\.?(?: {_NAME}){{1,4}}(?:, [^.]{{1,40}})?|"
    rf"(?:{_NAME},? ){{1,4}}(?:M\.?D\.?|D\.O\.|FRCR|MBBS)(?:,? [^a-z]{{1,30}})?)$"
)
_LEADS_ON = re.compile(
    r"(?i)\b(?:of|from|since|to|with|on|in|for|at|by|the|this|last|latest|earlier|recent|current|today'?s) $"
)
_REACH = 80


def _lines(text: str) -> Iterator[tuple[int, str, bool, bool]]:
    """Each line with text: its offset, whether a statement starts with it, and whether a paragraph does."""
    offset, previous = 0, ""
    for line in text.split("\n"):
        if line:
            # A long line without a stop may be wrapped, and then only a capital tells.
            broken = len(previous) < NARROWEST_WRAP or (line[0].isupper() and not previous.isupper())
            yield offset, line, not dangles(previous) and (is_finished(previous) or broken), not previous
        offset, previous = offset + len(line) + 1, line


def _statement_starts(line: str) -> dict[int, int]:
    """Where the words of each statement start, and where its decoration does."""
    lead = _LINE_LEAD.match(line)
    return {match.end(): match.start() for match in _AFTER_STOP.finditer(line)} | {lead.end() if lead else 0: 0}


def _signature_start(line: str, starts: dict[int, int], fresh: bool) -> int | None:
    found = [lead for start, lead in starts.items() if (lead or fresh) and _SIGNATURE.match(line, start)]
    if fresh and len(line) < _REACH and _SIGNER.match(line):
        return 0
    if anywhere := _SIGNED_ANYWHERE.search(line):
        found.append(anywhere.start())
    return min(found, default=None)


def before_signature(text: str) -> str:
    """The text up to its first signature. Its lines must have been through `tidy_lines`."""
    for offset, line, fresh, _ in _lines(text):
        if (start := _signature_start(line, _statement_starts(line), fresh)) is not None:
            return text[: offset + start]
    return text


def candidates(text: str, extra: ExtraHeaders) -> Iterator[Header]:
    """Everything that is typed like a header, in order. The lines must have been through `tidy_lines`."""
    for offset, line, fresh, new_paragraph in _lines(text):
        starts = _statement_starts(line)
        found = [*_before_colons(line, starts, fresh, extra), *_without_colons(line, starts, fresh, extra)]
        if (start := _signature_start(line, starts, fresh)) is not None:
            found.append(Header(OTHER, "signature", start, start, start == 0, True, True, True))
        if not found and new_paragraph and line.isalpha() and line[0].isupper():
            found.append(Header(UNKNOWN, line.lower(), 0, len(line), True, True, True, False))
        reached = 0
        for header in sorted(found, key=lambda header: (header.start, not header.sure)):
            if header.start >= reached:
                reached = max(header.end, header.start + 1)
                yield header._replace(start=offset + header.start, end=offset + header.end)


def _before_colons(line: str, starts: dict[int, int], fresh: bool, extra: ExtraHeaders) -> Iterator[Header]:
    reach = max(_REACH, *(len(name) + 1 for name, _ in extra)) if extra else _REACH
    previous = 0
    for colon in _COLON.finditer(line):
        begin, previous = max(previous, colon.start() - reach), colon.end()
        end = begin + len(line[begin : colon.start()].rstrip(_TRAIL))
        places = sorted({match.start() for match in _WORD_START.finditer(line, begin, end)})
        known = next((at for at in places if _known_kind(line[at:end].lower(), extra)), None)
        opening = next((at for at in reversed(places) if at in starts), None)
        if known is not None and _QUALIFIED.search(line, max(0, known - len("additional ")), known):
            known = None
        likely = None if opening is None else _likely_kind(line[opening:end])
        kind = None if known is None else _known_kind(line[known:end].lower(), extra)
        # The whole label counts where its last words say less ("PA view") or the same ("Chest findings").
        whole = kind is None or (likely in (BODY, ORGAN) and kind not in SECTIONS) or (likely == kind and fresh)
        if opening is not None and likely and whole and known not in starts:
            at, kind, sure = opening, likely, False
        elif opening is not None and known not in starts and kind and _ends_longer_name(line[opening:known], kind):
            at, kind, sure = opening, UNKNOWN, False
        elif known is not None and kind:
            at, sure = known, True
        else:
            continue
        start = starts.get(at, len(line[:at].rstrip("*")) if line[at - 1 : at] == "*" else at)
        begins = at in starts and (start > 0 or fresh)
        yield Header(kind, line[at:end].lower(), start, colon.end(), start == 0, begins, not line[at].islower(), sure)


def _ends_longer_name(before: str, kind: str) -> bool:
    """Whether a known name is only the end of a header, as "exam" is of "CHANGE FROM LAST EXAM:".

    `before` may instead be a statement that lacks its full stop: "NO EFFUSION COMPARISON: NONE".
    """
    if kind in (TECHNIQUE, COMPARISON, ADDENDUM, "history", "indication") and _LEADS_ON.search(before):
        return True
    is_name = (before.isupper() or before.istitle()) and not {":", ","} & set(before)
    return kind in (TECHNIQUE, ADDENDUM) and is_name and not re.match(r"(?i)no\b|normal\b", before)


def _without_colons(line: str, starts: dict[int, int], fresh: bool, extra: ExtraHeaders) -> Iterator[Header]:
    """A name alone on its line, or before a dash, a full stop, a closing bracket or the first word of its text."""
    for at, start in starts.items():
        capitalised = not line[at : at + 1].islower()
        if start == 0 and len(line) < 2 * _REACH:
            name = line[at:].rstrip(_TRAIL)
            kind = _known_kind(name.lower(), extra)
            if kind and (fresh or (capitalised and kind not in (TECHNIQUE, NOTE, BODY))):
                yield Header(kind, name.lower(), 0, len(line), True, fresh, capitalised, fresh)
                continue
            if fresh and name.isupper() and is_bookkeeping(name) and _likely_kind(name) == BODY and name[-1] != ":":
                yield Header(BODY, "", 0, len(line), True, True, True, False)
                continue
        if not (start or fresh):
            continue
        if (addendum := _ADDENDUM.match(line, at)) and (capitalised or start == 0):
            yield Header(ADDENDUM, "addendum", start, addendum.end(), start == 0, True, capitalised, True)
            continue
        for pattern in (_WITHOUT_COLON, _FIRST_WORDS):
            if not (match := pattern.match(line, at)):
                continue
            label, following = match["label"], line[match.end() : match.end() + 20]
            kind = _known_kind(label.lower(), extra)
            if pattern is _FIRST_WORDS:
                fits = kind in SECTIONS and (opens_statement(following) or following.startswith("1."))
            elif match[0][-1] in ".;":
                fits = (kind in (*SECTIONS, COMPARISON) or label.lower().startswith("end of")) and (
                    start == 0 or label.isupper()
                )
            else:
                kind = kind or _likely_kind(label)
                fits = kind != UNKNOWN and (start == 0 or kind in SECTIONS or label.isupper())
            if kind and fits:
                yield Header(kind, label.lower(), start, match.end(), start == 0, True, capitalised, False)
                break
