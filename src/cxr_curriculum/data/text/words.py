"""Reports as sentences and words."""

import re
import unicodedata
from collections.abc import Collection, Sequence

# Normalising takes quadratic time on a long run of accents, so it is done a piece at a time.
_PIECE = re.compile(r"\S{1,100}")


def lower_case(text: str) -> str:
    """Lower case, with each accent joined to its letter and ligatures spelt out."""
    if text.isascii():
        return text.lower()
    composed = _PIECE.sub(lambda piece: unicodedata.normalize("NFKC", piece[0]), text)
    # The lower case of İ would be two characters, the second of them no letter.
    return composed.replace("İ", "i").lower()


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


def first_sentence(text: str) -> tuple[str, str]:
    """A line's first sentence, and the rest."""
    end = next((stop.end() for stop in _STOP.finditer(text) if _ends_sentence(text, *stop.span())), len(text))
    return text[:end], text[end:].strip()


def split_sentences(text: str) -> list[str]:
    """The sentences as written, with whitespace collapsed and without list numbers.

    A full stop needs no space after it. A line break ends no sentence: ingest has made a full stop of each that did.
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


_TOKEN = re.compile(r"[^\W_]+")


def _words(sentence: str) -> list[str]:
    joined = lower_case(sentence).replace("'", "").replace("’", "")
    return [token for token in _TOKEN.findall(joined) if token.isalpha()]


def sentence_words(text: str) -> list[list[str]]:
    """Each sentence's lower-case words. Hyphens and slashes part words; tokens with a digit (6th, T12) are left out."""
    return [words for sentence in split_sentences(text) if (words := _words(sentence))]


def r2gen_tokens(text: str) -> list[str]:
    """The words, with a full stop after each sentence."""
    return [token for words in sentence_words(text) for token in (*words, ".")]


def is_abnormal(sentence: Sequence[str], normal_words: Collection[str]) -> bool:
    """True when none of the sentence's whole words is a normal word."""
    return not any(word in normal_words for word in sentence)


def count_abnormal(text: str, normal_words: Collection[str]) -> int:
    return sum(is_abnormal(sentence, normal_words) for sentence in sentence_words(text))
