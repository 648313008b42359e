"""Tells a line break that ends a statement from one that only wraps it.

Stored text has no line breaks. One that ends a statement becomes a full stop, which every later reader understands.
"""

import re
from itertools import pairwise

NARROWEST_WRAP, WIDEST_WRAP = 40, 72  # a longer line counts as full, whatever the others measure
SLACK = 0.9  # double spaces and proportional type leave a full line a little short

_LINKS = "and|or|nor|of|to|than|that|which|is|are|was|were|has|have|versus|vs"
_DANGLING = re.compile(
    rf"(?i:\b(?:{_LINKS}|the|an|no|not|any|with|without|in|on|at|by|for|from|as|but|be|been|may|could|since|into|"
    r"[dm]r\.?)|[,/(&]|\w-)$|\ba$|[A-Z] A$|(?<!: )___$"
)
_ANSWER = re.compile(r"(?i)[:?-] ?no$")  # "Pneumothorax: no" is whole
_CARRIES_ON = re.compile(rf"(?i:{_LINKS})\b|(?:with|without|in|on|at|by|for|from|as|but)\b|[,;)]|___")
_OPENER = re.compile(
    r"(?i)(?:no|not|the|there|this|these|an?|normal|clear|stable|unchanged|new|old|small|large|mild(?:ly)?|"
    r"moderate(?:ly)?|severe|marked|minimal|tiny|trace|possible|probable|likely|left|right|bilateral|bibasilar|low|"
    r"increased|decreased|interval|persistent|enlarged|diffuse|patchy|focal|heart|cardiac|cardiomegaly|lungs?|"
    r"mediastinum|(?:cardio)?mediastinal|pulmonary|pleural|bones|bony|osseous|degenerative|otherwise|recommend)\b"
)
_ADJECTIVE = re.compile(
    r"(?i)(?<!:)(?<!\bis)(?<!\bare)(?<!the) (?:left|right|bilateral|small|large|mild|moderate|new|acute|focal|"
    r"significant|definite|pleural|pulmonary)$"
)
_BULLET = re.compile(r"[•·▪●◦‣*]|[-–—>] |-[^\W\d]")
_NUMBER = re.compile(r"\(?(\d{1,2})(?:\)|\.(?=\D))")
_SUBHEADING = re.compile(r"[A-Z][A-Za-z/&,]*(?: [A-Za-z/&,]+){0,3}:(?!\d)")
_CAPITALISED = re.compile(r"[A-Z][a-z]|A [a-z]")
_FINISHED = re.compile(r"""[.!?;:]["'”’)\]*]*$""")
_FULL_STOP = re.compile(r"[^\W\d_)]{2}\)?\.(?: |$)")
_DENIED_LIST = re.compile(r"(?i)\b(?:no (?:\w+ ){1,3}(?:of|for)|negative for|without|no):$")


def tidy_lines(text: str) -> list[str]:
    """Each line with its whitespace collapsed. A ruled line counts as an empty one."""
    lines = (" ".join(line.split()) for line in text.splitlines())
    return ["" if len(line) > len("___.") and not line.strip("-=_*~# ") else line for line in lines]


def dangles(line: str) -> bool:
    """True if no statement can end as this line does."""
    return bool(_DANGLING.search(line[-12:])) and not _ANSWER.search(line[-5:])


def denies_list(line: str) -> bool:
    """True for a line such as "No evidence of:", which governs the items below it."""
    return bool(_DENIED_LIST.search(line[-60:]))


def opens_statement(text: str) -> bool:
    return bool(_CAPITALISED.match(text) or _OPENER.match(text))


def is_finished(line: str) -> bool:
    return bool(_FINISHED.search(line[-8:]))


def closed(line: str, mark: str = ".") -> str:
    return line if is_finished(line) or dangles(line) else line + mark


def statements(text: str, indent: int = 0) -> list[str]:
    """The lines as their writer broke them, each but the last closed with a full stop if it has no mark of its own.

    `indent` is the width of what stood before the text on its first line.
    """
    rows = tidy_lines(text)
    lines = [(row, len(row) + indent * (at == 0), at > 0 and not rows[at - 1]) for at, row in enumerate(rows) if row]
    if len(lines) < 2:
        return [row for row, _, _ in lines]
    width = min(max(NARROWEST_WRAP, *(length for _, length, _ in lines)), WIDEST_WRAP)
    prose = any(_FULL_STOP.search(row) for row in rows)
    if not prose and any(length < 2 / 3 * width and closed(row) != row for row, length, _ in lines[:-1]):
        width = WIDEST_WRAP  # a list, whose longest line says nothing of a margin
    capitals = any(row[:1].isupper() for row in rows) or bool(re.search(r"\. [A-Z]", text))
    numbered = any(re.match(r"\(?1[.)](?!\d)", row) for row in rows)
    made, denied = [[lines[0][0]]], False
    for (line, length, _), (following, _, after_gap) in pairwise(lines):
        is_item = bool(_BULLET.match(following) or (numbered and _NUMBER.match(following)))
        denied = is_item and (denied or denies_list(line))
        # De-identification shortens a line after it was wrapped.
        full = length + 1 + len(following.partition(" ")[0]) > SLACK * width or "___" in line
        if denied:
            made[-1][-1] = closed(line, ",")
        elif is_item or not _wraps(line, following, full and not after_gap, prose, capitals):
            made[-1][-1] = closed(line)
            made.append([])
        made[-1].append(following)
    return [" ".join(parts) for parts in made]


def _wraps(line: str, following: str, full: bool, prose: bool, capitals: bool) -> bool:
    """Whether the break after `line` only wraps a statement.

    `full`: the line reaches the margin. `prose`: the text has full stops. `capitals`: its statements start with one.
    """
    if dangles(line) or line.endswith(":"):
        return True
    if is_finished(line):
        return full and following[0].islower()
    if _CAPITALISED.match(following):
        # What is capitalised within a sentence is a name, such as Swan-Ganz.
        return full and prose and not _OPENER.match(following) and not _SUBHEADING.match(following)
    if _CARRIES_ON.match(following):
        return True
    may_start = bool(_OPENER.match(following)) and not _ADJECTIVE.search(line[-20:])
    if following[0].islower() and capitals:
        stands_alone = line[0].isupper() and len(line) < NARROWEST_WRAP / 2 and may_start
        return full or (prose and not stands_alone)
    return full and (prose or not may_start) and not _SUBHEADING.match(following)


def unwrap(text: str, indent: int = 0) -> str:
    """The text on one line, with a full stop wherever a line break alone ended a statement."""
    return " ".join(statements(text, indent))
