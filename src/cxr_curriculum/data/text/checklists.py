"""Rewrites findings that come as a table or a checklist as statements, such as `Pneumothorax: absent.`

Bars, boxes and signs are no words, so every model and labeller would otherwise read the bare names as present.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, zip_longest

from cxr_curriculum.data.text.lines import closed

PRESENT, ABSENT, POSSIBLE, UNASSESSED = "present", "absent", "possible", "not assessed"
_SPELLINGS = {
    PRESENT: "present|yes|y|true|positive|pos|1|1.0|+|++|+++|+ve|seen|detected|✓|✔|✅|☑|☒|[x]|(x)",
    ABSENT: "absent|no|n|false|negative|neg|0|0.0|-|–|—|−|-ve|none|nil|not seen|not present|not detected|✗|✘|❌|☐|[ ]",
    POSSIBLE: "possible|uncertain|equivocal|indeterminate|unsure|maybe|?|+/-|±|-1|-1.0",
    UNASSESSED: "not assessed|not mentioned|n/a|na|null|nan|blank|unknown",
}
_ANSWERS = {spelling: answer for answer, spellings in _SPELLINGS.items() for spelling in spellings.split("|")}
_ANSWER = "|".join(map(re.escape, sorted(_ANSWERS, key=len, reverse=True)))
_FINDING = re.compile(
    r"(?i)pneumo|effusion|edema|consolidat|atelecta|cardiomegaly|cardiomediastin|enlarge|widen|fracture|opacit|infiltrat|nodule|"
    r"\bmass|lesion|device|\btubes?\b|catheter|pacemaker|congestion|emphysema|fibrosis|thickening|pleural.other|hernia"
)
_NAME = r"[^\W\d_][\w /]{2,40}?"
# After a colon the labellers understand the words, and a sign needs spelling out.
_UNDERSTOOD = frozenset(("present", "absent", "yes", "no", "none", "nil", "negative", "positive", "not seen"))
_ANSWERED = re.compile(
    rf"(?im)(?:^|(?<=[.;,{{:] )|(?<=[;,{{]))(?P<lead>[ \t]{{0,20}}(?:[-*•] |\d\d?[.)] )?)[\"'*]{{0,2}}(?P<name>{_NAME})"
    r"[\"'*]{0,2}(?P<link> ?[:=]\*{0,2} {0,40}| ?(?:[-–—?]|-?->|=>|→) | ?[._]{3,80} ?| ?(?=[(\[+✓✔✅✗✘❌])| (?=-))"
    rf"[\"'*(\[]{{0,2}}(?P<answer>{_ANSWER})\ufe0f?[\"'*)\]]{{0,2}}"
    # A line in lower case with no answer of its own carries the sentence on: "Effusion - no⏎change".
    r"(?:[.;,](?!\d)|(?= ?\}| ?\r?$(?!\n(?-i:[a-z])[^:=?+\n-]*$)))"
)
_MAY_ANSWER = re.compile(r"[:=?(\[+✓✔✅✗✘❌→–—]| -|\.\.\.|___")
_TICKED, _UNTICKED = r"\[ ?[xX✓✔*+] ?\]|\([xX✓✔]\)|[☑☒✅✓✔■]\ufe0f?", r"\[[ _-]{0,3}\]|\( {1,3}\)|[☐□❌✗✘⬜]\ufe0f?"
_BOX = re.compile(f"({_TICKED}|{_UNTICKED})")
_RULE = re.compile(r"[\s|+:=─┼├┤┌┐└┘┬┴-]*")
_BAR = re.compile(r"[|│]")
_GAP = re.compile(r"\t| {2,}|[,;]")
_COLUMN_TITLE = re.compile(
    r"(?i)(?:(?:findings?|observations?|abnormality|pathology|condition|feature|item|label|structure|region|status|"
    r"results?|presence|value|answer|assessment|description|comments?|details?|notes?|location|side|severity|size|"
    r"prior|previous|current|today|right|left|present|absent|seen|yes|no|y|n|uncertain)\b|[ /#?.()])*"
)
_SIDES = ("right", "left")
_EARLIER = re.compile(r"(?i)(?:prior|previous|earlier|before|baseline|old|last|yesterday)\b")


def as_statements(text: str) -> str:
    """Rewrites tables, tick boxes and findings answered by a sign as statements. Other text comes back unchanged."""
    if _BAR.search(text) or _BOX.search(text) or "\n" in text or "\t" in text:
        # A model may write a whole table on one line.
        lines = (re.sub(r"\| ?\|", "|\n|", text) if "\n" not in text and "|-" in text else text).splitlines()
        rows = groupby(((line, _cells(line)) for line in _paired(lines)), key=lambda row: row[1] is not None)
        made = [line for in_table, run in rows for line in _rewritten(list(run), in_table)]
        text = text if made == lines else "\n".join(made)
    return _ANSWERED.sub(_spelt_out, text) if _MAY_ANSWER.search(text) else text


def _paired(lines: list[str]) -> list[str]:
    """Joins each finding to the answer below it, if a table was saved with one cell a line."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    marked = {at for at in filled if _answer(lines[at].strip())}
    pairs = {
        name: answer
        for name, answer in pairwise(filled)
        if answer in marked and _FINDING.search(lines[name]) and re.fullmatch(f"{_NAME}[:?]?", lines[name].strip())
    }
    if len(pairs) < 2:  # one pair may be wrapped prose
        return lines
    above, below = filled[: filled.index(min(pairs))][-1:], filled[filled.index(max(pairs)) + 2 :][:1]
    if marked.intersection(above) and any(_FINDING.search(lines[at]) for at in below):
        return lines  # each answer stands above its finding
    rows = {name: f"{lines[name].strip(' :?')}: {_answer(lines[answer].strip())}." for name, answer in pairs.items()}
    answers = set(pairs.values())
    return [rows.get(at, line) for at, line in enumerate(lines) if at not in answers]


def _answer(cell: str) -> str | None:
    if _BOX.fullmatch(cell):
        return PRESENT if re.fullmatch(_TICKED, cell) else ABSENT
    return _ANSWERS.get(_BOX.sub("", cell).lower().rstrip(".").strip("() "))


def _spelt_out(match: re.Match[str]) -> str:
    answer = match["answer"].lower()
    is_clear = answer in _UNDERSTOOD and match["link"].strip() == ":" and not {'"', "'"} & set(match[0])
    is_prose = not match["link"].strip() and answer in ("?", "1", "-1")
    if is_clear or is_prose or answer not in _ANSWERS or not _FINDING.search(match["name"]):
        return match[0]
    return f"{match['lead']}{match['name'].replace('_', ' ').strip()}: {_ANSWERS[answer]}."


def _cells(line: str) -> list[str] | None:
    """The cells of a table's row, an empty list for a ruled line, and None for a line that is no row."""
    line = line.strip(" ")
    if _RULE.fullmatch(line):
        return [] if len(line) > len("---") else None
    if _BAR.search(line):
        return [cell.strip().strip("*_`").strip() for cell in _BAR.split(re.sub(r"^[|│]|[|│]$", "", line))]
    cells = [cell.strip() for cell in (line.split("\t") if "\t" in line else _GAP.split(line))]
    # Prose has gaps and commas too, so such a line must be a finding with its answer, or a row of titles or answers.
    is_row = len(cells) > 1 and (
        (_FINDING.search(cells[0]) and re.fullmatch(_NAME, cells[0]) and any(map(_is_mark, cells[1:3])))
        or all(map(_is_mark, cells))
        or ("," not in line and all(map(_COLUMN_TITLE.fullmatch, cells)))
        or ("\t" in line and all(_FINDING.search(cell) and re.fullmatch(_NAME, cell) for cell in cells))
    )
    return cells if is_row else None


def _is_mark(cell: str) -> bool:
    return cell.lower() == "x" or _answer(cell) is not None


def _rewritten(run: list[tuple[str, list[str] | None]], in_table: bool) -> Iterator[str]:
    lines, rows = [line for line, _ in run], [cells for _, cells in run if cells]
    if not in_table:
        yield from map(_checklist, lines)
        return
    answered = any(_is_mark(cell) for row in rows for cell in row[1:]) and (len(rows) > 1 or ", " not in lines[0])
    yield from _table(rows) if rows and (answered or all(map(_is_framed, lines))) else lines


def _is_framed(line: str) -> bool:
    return bool(_RULE.fullmatch(line) or _BAR.fullmatch(line.strip()[-1:]))


def _table(rows: list[list[str]]) -> Iterator[str]:
    if len(rows) == 2 and sum(map(bool, map(_FINDING.search, rows[0]))) > 1 and any(map(_is_mark, rows[1])):
        rows = [list(column) for column in zip_longest(*rows, fillvalue="")]  # the findings run across
    has_titles = _starts_with_titles(rows)
    titles = [title.lower() for title in rows[0]] if has_titles else []
    # With a column for each answer, a cell only says which of them holds.
    choices = len({_answer(title) for title in titles[1:]} - {None}) > 1
    for row in rows[has_titles:]:
        cells = list(zip_longest(row, titles[: len(row)], fillvalue=""))
        if titles and all(map(_answer, titles)):  # each column lists findings
            yield from (f"{cell}: {_answer(title)}." for cell, title in cells if cell and title and not _answer(cell))
            continue
        named = [at for at, cell in enumerate(row) if re.search(r"[^\W\d_]", cell) and not _is_mark(cell)]
        if not named:
            yield " ".join(row)
            continue
        at = next((at for at in named[:2] if _FINDING.search(row[at]) and any(map(_is_mark, row[at:]))), named[0])
        yield _statement(row[at], [cell for cell in cells[:at] if not cell[0].isdigit()] + cells[at + 1 :], choices)


def _starts_with_titles(rows: list[list[str]]) -> bool:
    first, *rest = rows
    if not rest or any(map(_FINDING.search, first)):
        return False
    if _COLUMN_TITLE.fullmatch(first[0]) and any(map(_EARLIER.match, first[1:])):
        return True
    if all(map(_COLUMN_TITLE.fullmatch, first[1:])):
        return bool(_COLUMN_TITLE.fullmatch(first[0]) or not _answer(first[-1]) or len(first) > 2)
    is_terse = all(cell.count(" ") < 2 and not _is_mark(cell) for cell in first)
    return is_terse and bool(_COLUMN_TITLE.fullmatch(first[0])) and any(map(_FINDING.search, (row[0] for row in rest)))


def _statement(name: str, cells: list[tuple[str, str]], choices: bool) -> str:
    """One row as a statement about the finding `name`. `cells` are the row's others, each with its column's title."""
    answers, details = [], []
    for cell, title in cells:
        if _EARLIER.match(title):
            continue
        answer = PRESENT if cell.lower() == "x" and (choices or title in _SIDES) else _answer(cell)
        if choices and _answer(title):
            answers += [_answer(title)] if answer == PRESENT else []
        elif title in _SIDES and answer:
            answers.append(answer)
            details += [title] if answer == PRESENT else []
        elif answer and not answers:
            answers.append(answer)
        elif cell.lower() == "x":
            answers.append(PRESENT)
        elif cell and not answer:
            details.append(cell)
    answer = next((answer for answer in (PRESENT, POSSIBLE, ABSENT, UNASSESSED) if answer in answers), None)
    if not answer and not details:
        return f"{name}: {UNASSESSED}." if cells and _FINDING.search(name) else name
    said = ". ".join(filter(None, (answer, ", ".join(details))))
    return closed(f"{name.rstrip(':')}: {said}")


def _checklist(line: str) -> str:
    """Rewrites a line of tick boxes, which stand before findings, after them, or as in `Edema: [ ] Yes [x] No`."""
    lead, *rest = _BOX.split(line)
    if not rest or not _FINDING.search(line):
        return line
    boxes, texts = list(map(_answer, rest[::2])), [text.strip(" \t,;.:|=–—-") for text in (lead, *rest[1::2])]
    name = texts[0].lstrip("-*•0123456789.) ")
    words = name.rsplit(maxsplit=1)
    if len(boxes) > 1 and not texts[-1] and len(words) == 2 and _answer(words[1]):
        name, texts = words[0].rstrip(":?"), ["", words[1], *texts[1:-1]]  # Edema: Yes [ ] No [x]
    if _FINDING.search(name) and all(_answer(text) or text.lower() in _SIDES for text in texts[1:]):
        ticked = [_answer(text) or text for box, text in zip(boxes, texts[1:], strict=True) if box == PRESENT]
        return f"{name}: {', '.join(ticked) or (ABSENT if len(boxes) == 1 else UNASSESSED)}."
    if not texts[-1]:
        lead, texts = "", ["", name, *texts[1:-1]]
    # An empty box beside a denial says nothing, and a tick beside one is a mere bullet.
    items = (
        f"{text}." if box == PRESENT else f"{text}: {ABSENT}." if not text.lower().startswith("no ") else ""
        for box, text in zip(boxes, texts[1:], strict=True)
        if text
    )
    return " ".join(filter(None, (lead.strip() if name else "", *items)))
