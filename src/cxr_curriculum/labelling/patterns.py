"""The notation of the rule labeller's phrase lists."""

import re


def any_of(*phrases: str) -> re.Pattern[str]:
    """Matches whole words in lower-case words joined by single spaces.

    A phrase is a regular expression in which `*` stands for the rest of a word and `~` for up to three words.
    """
    expanded = (phrase.replace("*", r"\w*").replace(" ~ ", r" (?:\w+ ){0,3}?") for phrase in phrases)
    return re.compile(rf"\b(?:{'|'.join(expanded)})\b")
