"""Splits a report into sentences."""

import re

# A question mark after a space is a query ("? pneumonia"), and a full stop before a digit is a decimal point.
_STOP = re.compile(r"""[.!?](?<![ (]\?)[.!?]*+["'”’)\]]*+""")
_NEVER_LAST = re.compile(r"(?:\b(?:Mrs?|Ms|(?i:drs?|prof|vs|approx|cf|e\.g|i\.e))|: 1)$")
_SOMETIMES_LAST = re.compile(r"\b(?:[ap]\.m|m\.d|y\.o|etc|pt|lt|rt|abd)$", re.IGNORECASE)
_INSIDE_INITIALS = re.compile(r"(?<!\w)[^\W\d_]\.[^\W\d_](?!\w)")
_LIST_NUMBER = re.compile(r"(?:\d{1,2} ?\.(?!\d)|\(?\d{1,2}\)) ?")
_LONGEST_ABBREVIATION = 6


def _ends_sentence(text: str, start: int, end: int) -> bool:
    following = text[end : end + 2].lstrip()[:1]
    if following in (",", ";") or text[end : end + 1].isdigit():
        return False
    if text[start:end] != "." or start == 0:
        return True
    before = max(0, start - _LONGEST_ABBREVIATION)
    if _NEVER_LAST.search(text, before, start) or _INSIDE_INITIALS.match(text, start - 1):
        return False
    return following.isupper() or not _SOMETIMES_LAST.search(text, before, start)


def split_sentences(text: str) -> list[str]:
    """The sentences as written, with whitespace collapsed and without list numbers.

    A line break ends no sentence, since reports are wrapped. A full stop needs no space after it.
    """
    text = " ".join(text.split())
    ends = [stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, *stop.span())]
    sentences = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        sentence = text[start:end].strip()
        if number := _LIST_NUMBER.match(sentence):
            sentence = sentence[number.end() :]
        if any(map(str.isalnum, sentence)):
            sentences.append(sentence)
    return sentences
