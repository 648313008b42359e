"""Words in any script. The field's tokenisers were made for English, and lose or fuse what is not."""

import unicodedata
from collections.abc import Iterable

import regex

# Written without spaces, so each character counts as a word, as sacrebleu counts Chinese.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_OTHER_LETTER = r"[[\p{L}\p{M}]--[\p{Latin}\p{Greek}\p{Common}]]"
_APART = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[、。，；：！？（）،؛؟۔।]")
_BESIDE_NUMBER = regex.compile(rf"(?V1)(?<=\d[a-zA-Z]{{0,3}})(?={_OTHER_LETTER})|(?<={_OTHER_LETTER})(?=\d)")
_UNSPACED_RUN = regex.compile(rf"[{_UNSPACED}]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
MEAN_WORD = 3  # characters, at most; a clause has more


def composed(text: str) -> str:
    """The text in NFC, so that an accent is the same whether it was saved with its letter or after it."""
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def spaced(text: str) -> str:
    """The text with a space wherever a word ends without one."""
    return text if text.isascii() else _BESIDE_NUMBER.sub(" ", _APART.sub(r" \g<0> ", composed(text)))


def is_segmented(texts: Iterable[str]) -> bool:
    """Whether someone has put spaces between the words of a script that has none."""
    pieces = [piece for text in texts if not text.isascii() for piece in text.split() if _UNSPACED_RUN.search(piece)]
    return sum(map(len, pieces)) <= MEAN_WORD * len(pieces)


def words(text: str) -> list[str]:
    """Runs of letters and digits, with the vowel signs that Indic scripts, Thai and Arabic put on them."""
    return _WORD.findall(text)
