"""Finds the chest radiograph's part of a report that covers several examinations."""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from cxr_curriculum.data.headers import ADDENDUM, BESIDE_VIEW, FINAL, UNKNOWN, VIEW, ExtraHeaders, Header, candidates
from cxr_curriculum.data.text.lines import dangles, is_finished, tidy_lines

_FAR = (
    "hands?|wrists?|fingers?|thumb|forearm|elbows?|hips?|pelvis|femur|knees?|tibia|fibula|legs?|ankles?|foot|feet|"
    "toes?|calcaneus|skull|brain|lumbar|lumbosacral|sacrum|kub"
)
# A chest film shows some of these, so within its findings they are sub-headings.
_NEAR = "abdomen|abdominal|shoulders?|humerus|clavicle|spine|neck|cervical|thoracic"
_EDGE = "head|sinuses|facial|mandible|extremity"  # so are these, unless a technique is named with them
_MODALITY = "cta?|ctpa|mri?|ultrasound|us|pet|mammogra(?:m|phy)|fluoroscopy|echocardiogram"
_BESIDE = "bilateral|both|rt|lt|[lrct]|four|series|with|without|contrast|scan|soft|tissues?|upper|lower|exam|study"
_WORD = rf"(?:{_FAR}|{_NEAR}|{_EDGE}|{_MODALITY}|{VIEW}|{BESIDE_VIEW}|{_BESIDE}|vws?|\d+v?)\b"
_TITLE = re.compile(
    r"(?m)(?:^|(?<=[.!?] ))[*#=\[ -]{0,20}(?:\d[.)] )?(?=[A-Z\d])"
    r"(?i:(?:exam(?:ination)?|study|procedure)(?: #?\d)?: ?)?"
    rf"(?P<name>(?i:{_WORD}(?:[ ,/&()+-]{{1,3}}{_WORD}){{0,11}}))[)*#=\] -]{{0,20}}"
    r"(?P<end>:|$|(?=(?i:findings|impression):))"
)
_READING = re.compile(r"(?i)\b(?:findings|impression|conclusion)")
_IS_FAR, _IS_NEAR, _IS_EDGE, _IS_MODALITY, _IS_CHEST, _IS_RADIOGRAPH = (
    re.compile(rf"(?i)\b(?:{words})\b")
    for words in (
        _FAR,
        f"{_NEAR}|{_EDGE}",
        _EDGE,
        _MODALITY,
        "chest|thorax|cxr",
        "xr|x-?rays?|radiographs?|views?|vws?",
    )
)
_CHEST_FINDING = re.compile(
    r"(?i)\b(?:lungs?|heart|chest|apices|svc|picc|(?:left|right|bilateral) effusions?)\b|"
    r"pleura|pulmonary|cardi[ao]|mediastin|pneumo(?:ni|thora)|costophrenic"
)
_ADVICE = re.compile(r"(?i)\b(?:recommend|suggest|consider|advise)(?:ed|ations?)?:?$")
_LATER_ITEM = re.compile(r"\s{1,4}\(?[2-9][.)] ")
_CONTEXT_LINE = re.compile(r"(?i)history|indication|reason|clinical|comparison")
_LONGEST_TITLE = 60
_KINDS = ("findings", "impression")


class _Title(NamedTuple):
    start: int
    name: str
    alone: bool  # on its line

    @property
    def is_other(self) -> bool:
        elsewhere = _IS_FAR.search(self.name) or _IS_NEAR.search(self.name)
        return bool(_IS_MODALITY.search(self.name) or (elsewhere and not _IS_CHEST.search(self.name)))

    @property
    def names_technique(self) -> bool:
        return bool(_IS_MODALITY.search(self.name) or _IS_RADIOGRAPH.search(self.name))


def chest_exam(text: str, extra: ExtraHeaders = ()) -> str:
    """The text itself, unless it holds another examination beside the chest's."""
    names = [name.lower() for name in _READING.findall(text)]
    if len(names) == len(set(names)) and not extra and not any(title.is_other for title in _titles(text)):
        return text
    tidy = "\n".join(tidy_lines(text))
    headers, titles = list(candidates(tidy, extra)), _titles(tidy)
    starts = [0, *_later_exams(tidy, headers, titles), len(tidy)]

    def reading(span: tuple[int, int]) -> int:
        return next((h.start for h in headers if h.start >= span[0] and h.kind in _KINDS), span[1])

    def fit(span: tuple[int, int]) -> int:
        """1 for the chest or no title at all, -1 for another examination, and 0 for an unknown title."""
        end = reading(span)
        own = [title for title in titles if span[0] <= title.start <= end]
        lines = [line for line in tidy[span[0] : end].splitlines() if line and not _CONTEXT_LINE.match(line)]
        own += [_Title(span[0], line, True) for line in lines if _IS_CHEST.search(line)]
        if own:
            return -1 if own[0].is_other else 1
        return 0 if lines else 1

    spans = list(pairwise(starts))
    start, end = max(spans, key=fit)
    shared = tidy[: min([reading(spans[0]), *(title.start for title in titles)])] if start else ""
    kept = shared + _without_far_parts(tidy, start, end, headers, titles)
    return text if kept == tidy else kept


def _titles(text: str) -> list[_Title]:
    found = []
    for match in _TITLE.finditer(text):
        start, name = match.start(), match["name"]
        starts_line = text[start - 1 : start] in ("", "\n")
        ends_line = text[match.end() : match.end() + 1] in ("", "\n", "\r")
        above = text[max(0, start - 20) : start].rstrip()
        runs_on = starts_line and (dangles(above) or _ADVICE.search(above) or _LATER_ITEM.match(text, match.end()))
        names_a_part = any(part.search(name) for part in (_IS_FAR, _IS_NEAR, _IS_MODALITY, _IS_CHEST))
        if names_a_part and not runs_on and (starts_line or match["end"] or not ends_line):
            found.append(_Title(start, name, starts_line and ends_line))
    return found


def _later_exams(text: str, headers: list[Header], titles: list[_Title]) -> list[int]:
    """Where each further examination starts: at a title with a repeated section below it, or an impression above."""
    readings = [h for h in headers if h.kind in _KINDS and (h.starts_statement or h.sure)]
    limit = min(
        (h.start for h in headers if h.kind in (ADDENDUM, FINAL) and readings and h.start > readings[0].start),
        default=len(text),
    )
    starts, seen = [], set()
    for header, following in pairwise([*(h for h in readings if h.start < limit), None]):
        assert header
        seen.add(header.kind)
        end = following.start if following else limit
        between = [title for title in titles if header.end + len("\n\n") < title.start <= end]
        if following and following.kind in seen:
            # Findings may come once for each view, and share one impression.
            whole = "impression" in seen
            own = [t.start for t in between if t.alone or t.start + _LONGEST_TITLE > end]
            differs = any(title.is_other for title in titles if title.start <= end)
            start = (own[-1] if own else _unknown_title(text, header.end, end)) if whole or differs else None
        else:
            is_last = header.kind == "impression" and not following
            start = next((title.start for title in between if is_last and _opens_exam(text, title, end)), None)
        if start is not None:
            starts.append(start)
            seen = set()
    return starts


def _opens_exam(text: str, title: _Title, end: int) -> bool:
    """Whether a title below the last impression, with no sections of its own, is more than a line of it."""
    if not (title.is_other and title.alone):
        return False
    if title.names_technique:
        return text[: title.start].endswith((".\n", "\n\n"))
    is_subheading = text[title.start : end].partition("\n")[0].endswith(":") and not _IS_FAR.search(title.name)
    return not is_subheading and not _CHEST_FINDING.search(text, title.start, end)


def _unknown_title(text: str, start: int, end: int) -> int | None:
    """Where a short line in capitals starts that follows a section's last sentence and is no sentence itself."""
    lines = [(line.start() + start, line[0]) for line in re.finditer(r".+", text[start:end])]
    for (_, above), (at, line) in pairwise(lines):
        is_apart = is_finished(above) or text[at - 2 : at] == "\n\n"
        looks_like_title = line.isupper() or line.istitle() or re.search(r"\b(?:XR|X-RAY)\b", line)
        is_name = len(line) < _LONGEST_TITLE and looks_like_title and line[-1] not in ".!?"
        if is_apart and is_name and not re.match(r"\d[.)]|[-•] ", line):
            return at
    return None


def _without_far_parts(text: str, start: int, end: int, headers: list[Header], titles: list[_Title]) -> str:
    """Under shared findings, `RIGHT HAND:` and its text are left out, unless that text speaks of the chest."""
    first = next((h.end for h in headers if h.start >= start and h.kind in _KINDS), None)
    stops = sorted({end, *(h.start for h in headers if h.kind != UNKNOWN), *(title.start for title in titles)})
    kept = []
    for title in titles:
        is_far = title.is_other and (
            _IS_FAR.search(title.name) or (_IS_EDGE.search(title.name) and title.names_technique)
        )
        # A sheet's column has no header, and there only a line of its own shows a title.
        is_below = title.start > 0 and text[title.start - 1] == "\n" if first is None else title.start >= first
        if is_far and is_below and start <= title.start < end:
            stop = min(end, stops[bisect_left(stops, title.start + len(title.name))])
            if not _CHEST_FINDING.search(text, title.start, stop):
                kept.append(text[start : title.start])
                start = stop
    return "".join(kept) + text[start:end]
