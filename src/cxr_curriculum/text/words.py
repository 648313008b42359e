"""The alphabetic words that CMCL's models read and write, and that the `r2gen` protocol scores."""

import re

from cxr_curriculum.text.letters import lower_case
from cxr_curriculum.text.sentences import split_sentences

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
