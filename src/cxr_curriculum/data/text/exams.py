"""Finds the chest radiograph's part of a report that covers several examinations."""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from cxr_curriculum.data.headers import ADDENDUM, BESIDE_VIEW, FINAL, UNKNOWN, VIEW, ExtraHeaders, Header, candidates
from cxr_curriculum.data.text.lines import dangles, is_finished, tidy_lines

_FAR = (
    "hands?|wrists?|fingers?|thumb|forearm|elbows?|hips?|pelvis|femur|knees?|tibia|fibula|legs?|ankles?|foot|feet|"
    "toes?|calcaneus|skull|head|brain|sinuses|facial|mandible|lumbar|lumbosacral|sacrum|kub|extremity"
)
# A chest film shows some of these, so within its findings they are sub-headings.
_NEAR = "abdomen|abdominal|shoulders?|humerus|clavicle|spine|neck|cervical|thoracic"
_MODALITY = "cta?|ctpa|mri?|ultrasound|us|pet|mammogra(?:m|phy)|fluoroscopy|echocardiogram"
_BESIDE = "bilateral|both|rt|lt|[lrct]|four|series|with|without|contrast|scan|soft|tissues?|upper|lower|exam|study"
_WORD = rf"(?:{_FAR}|{_NEAR}|{_MODALITY}|{VIEW}|{BESIDE_VIEW}|{_BESIDE}|\d+v?)\b"
_TITLE = re.compile(
    r"(?m)(?:^|(?<=[.!?] ))[*#=\[ -]{0,20}(?:\d[.)] )?(?=[A-Z\d])"
    r"(?i:(?:exam(?:ination)?|study|procedure)(?: #?\d)?: ?)?"
    rf"(?P<name>(?i:{_WORD}(?:[ ,/&()-]{{1,3}}{_WORD}){{0,11}}))[)*#=\] -]{{0,20}}"
    r"(?P<end>:|$|(?=(?i:findings|impression):))"
)
_READING = re.compile(r"(?i)\b(?:findings|impression|conclusion)")
_IS_FAR, _IS_NEAR, _IS_MODALITY, _IS_CHEST = (
    re.compile(rf"(?i)\b(?:{words})\b") for words in (_FAR, _NEAR, _MODALITY, "chest|thorax|cxr")
)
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


def chest_exam(text: str, extra: ExtraHeaders = ()) -> str:
    """The text itself, unless it holds another examination beside the chest's."""
    names = [name.lower() for name in _READING.findall(text)]
    if len(names) == len(set(names)) and not extra and not any(title.is_other for title in _titles(text)):
        return text
    tidy = "\n".join(tidy_lines(text))
    headers, titles = list(candidates(tidy, extra)), _titles(tidy)
    starts = [0, *_later_exams(tidy, headers, titles), len(tidy)]

    def fit(span: tuple[int, int]) -> int:
        reading = next((h.start for h in headers if h.start >= span[0] and h.kind in _KINDS), span[1])
        own = next((title for title in titles if span[0] <= title.start <= reading), None)
        return 0 if own is None else -1 if own.is_other else 1

    spans = list(pairwise(starts))
    start, end = max(spans, key=fit) if fit(spans[0]) < 0 else spans[0]
    shared = tidy[: titles[0].start] if start else ""
    kept = shared + _without_far_parts(tidy, start, end, headers, titles)
    return text if kept == tidy else kept


def _titles(text: str) -> list[_Title]:
    found = []
    for match in _TITLE.finditer(text):
        start, name = match.start(), match["name"]
        starts_line = text[start - 1 : start] in ("", "\n")
        ends_line = text[match.end() : match.end() + 1] in ("", "\n", "\r")
        runs_on = starts_line and dangles(text[max(0, start - 20) : start].rstrip())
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
            start = next((title.start for title in between if title.is_other and title.alone and is_last), None)
        if start is not None:
            starts.append(start)
            seen = set()
    return starts


def _unknown_title(text: str, start: int, end: int) -> int | None:
    """Where a short line in capitals starts that follows a section's last sentence and is no sentence itself."""
    lines = [(line.start() + start, line[0]) for line in re.finditer(r".+", text[start:end])]
    for (_, above), (at, line) in pairwise(lines):
        is_apart = is_finished(above) or text[at - 2 : at] == "\n\n"
        is_name = len(line) < _LONGEST_TITLE and (line.isupper() or line.istitle()) and line[-1] not in ".!?"
        if is_apart and is_name and not re.match(r"\d[.)]|[-•] ", line):
            return at
    return None


def _without_far_parts(text: str, start: int, end: int, headers: list[Header], titles: list[_Title]) -> str:
    """Under shared findings, `RIGHT HAND:` and its text are left out, up to the next header."""
    first = next((h.end for h in headers if h.start >= start and h.kind in _KINDS), None)
    stops = sorted({end, *(h.start for h in headers if h.kind != UNKNOWN), *(title.start for title in titles)})
    kept = []
    for title in titles:
        is_far = _IS_FAR.search(title.name) and title.is_other
        # A sheet's column has no header, and there only a line of its own shows a title.
        is_below = title.start > 0 and text[title.start - 1] == "\n" if first is None else title.start >= first
        if is_far and is_below and start <= title.start < end:
            kept.append(text[start : title.start])
            start = min(end, stops[bisect_left(stops, title.start + len(title.name))])
    return "".join(kept) + text[start:end]
