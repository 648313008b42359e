"""Reads a sentence as tokens, each a word or fixed phrase with its role in the vocabulary."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from cxr_curriculum.data.text.words import lower_case
from cxr_curriculum.labelling.rules.lexicon import ENTRIES, SPELT_OUT, YEAR, Role, Status

REACH = 6  # tokens in which a word's company is sought; it keeps time linear
LINE_MARKS = "\ue000\ue001\ue002"  # stand for line breaks, which the sentence splitter would collapse
LINKS = frozenset((Role.COMMA, Role.AND, Role.OR, Role.VERSUS, Role.THAT, Role.WITH, Role.BUT, Role.COLON))
NOUNS = frozenset((Role.FINDING, Role.PART, Role.SITE, Role.NOUN))
MARKERS = frozenset((Role.DEGREE, Role.DETAIL, Role.SIDE))
MODIFIERS = MARKERS | {Role.WORD, Role.FILLER, Role.QUALITY, Role.THE, Role.PAST, Role.PARTLY}
CONTENT = NOUNS | {Role.WORD}
PREPOSITIONS = (Role.OF, Role.NEAR)


@dataclass(slots=True)
class Token:
    role: Role
    text: str = ""
    meaning: Any = None
    status: Status = Status.AFFIRMED
    definite: bool = False  # it comes after "the"
    new_line: str = ""  # the mark of the line that it starts
    side: int = 0  # of a finding, as `qualifiers` counts them
    severity: int = 0


def _expression(words: str) -> str:
    parts = []
    for word in words.split():
        choices = word.removeprefix("?").replace("*", r"\w*").replace("_", " ").replace("$", r"\$")
        optional = "?" if word.startswith("?") else ""
        parts.append(r"(?:\w+ ){0,2}?" if word == "~" else f"(?:(?:{choices}) ){optional}")
    return "".join(parts)


@cache
def _vocabulary() -> list[tuple[re.Pattern[str], re.Pattern[str], Role, Any]]:
    """Each phrase as its first word and as a whole."""
    compiled = []
    for phrase, role, meaning in ENTRIES:
        words, *condition = re.split(" (!?>) ", phrase)
        ahead = f"(?{'=' if condition[0] == '>' else '!'}{_expression(condition[1])})" if condition else ""
        first = re.compile(_expression(words.partition(" ")[0]))
        compiled.append((first, re.compile(_expression(words) + ahead), role, meaning))
    return compiled


@lru_cache(maxsize=50_000)
def _phrases_from(word: str) -> list[tuple[re.Pattern[str], Role, Any]]:
    return [(whole, role, meaning) for first, whole, role, meaning in _vocabulary() if first.fullmatch(f"{word} ")]


_YEARS = frozenset(map(str, range(1950, 2100)))
_DASH = re.compile(r" -+ |--+|[–—]")
# The marks inside a time or a date part no phrases.
_PIECE = re.compile(rf"[^\W_]+|[;=()&{LINE_MARKS}]|(?<!\d)[,:/]|[,:/](?!\d)|(?<= )-(?= )")


def tokens_of(sentence: str) -> list[Token]:
    """Words with a digit, years apart, are left out, as they are in generated text."""
    words: list[str] = []
    marks, length = {}, 0
    for piece in _PIECE.findall(_DASH.sub(" - ", lower_case(sentence).replace("'", "").replace("’", ""))):
        if piece in LINE_MARKS:
            marks[length] = piece
        elif piece.isalpha() or not piece.isalnum() or piece in _YEARS:
            words.append(YEAR if piece in _YEARS else SPELT_OUT.get(piece, piece))
            length += len(words[-1]) + 1
    text = " ".join((*words, "$ "))
    tokens, start = [], 0
    while start < length:
        end = text.index(" ", start) + 1
        role = meaning = None
        for phrase, its_role, its_meaning in _phrases_from(text[start : end - 1]):
            if (match := phrase.match(text, start)) and (not role or match.end() > end):
                end, role, meaning = match.end(), its_role, its_meaning
        tokens.append(Token(role or Role.WORD, text[start : end - 1], meaning, new_line=marks.get(start, "")))
        start = end
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.role is Role.SEEN and before.role not in (*CONTENT, Role.VERB) and after.role in CONTENT | MARKERS:
            # An adjective: no visible pneumothorax, redemonstrated cardiomegaly.
            token.role = Role.DEGREE if token.text == "redemonstrated" else Role.FILLER
    return tokens


_ADJECTIVE = re.compile(r"(?:al|ic|ary|ar|ous|ive|ble|like|ating|acute|discrete|dense|displaced|rib|airspace|space)$")


def is_adjective(token: Token) -> bool:
    return not token.text.endswith(("scar", "normal")) and bool(_ADJECTIVE.search(token.text[-10:]))
