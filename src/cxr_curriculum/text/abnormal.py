"""CMCL's heuristic for abnormal sentences, which gives the difficulty d3."""

from collections.abc import Collection, Sequence

from cxr_curriculum.text import words


def is_abnormal(sentence_words: Sequence[str], normal_words: Collection[str]) -> bool:
    """True when none of the sentence's whole words is a normal word."""
    return not any(word in normal_words for word in sentence_words)


def count_abnormal(text: str, normal_words: Collection[str]) -> int:
    return sum(is_abnormal(sentence, normal_words) for sentence in words.sentence_words(text))
