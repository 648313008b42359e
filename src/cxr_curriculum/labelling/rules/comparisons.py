"""Whether a sentence compares this study with an earlier one."""

import re

_EARLIER = r"(?:prior|previous|earlier|last|old|comparison)"
_STUDY = r"(?:stud|exam|film|radiograph|x-?ray|imag|ct\b|chest|scan)"
_COMPARES = re.compile(
    r"\b(?:(?:unchanged|stable|interval|again|previously|since|new|newly|remains?|no longer|as before|compared)\b"
    r"|redemonstrat|re-demonstrat|persist|improv|worsen|resolv|progress(?:ed|ion)"
    r"|(?:no|not|without|little)(?: \w+ly| significant)? changed?\b"
    r"|ha(?:s|ve)(?: \w+ly)? (?:increased|decreased|cleared|grown|been (?:removed|placed|inserted|advanced|withdrawn))"
    rf"|(?:to|from|than|on|in|with)(?: the)? (?:priors?\b(?! \w)|{_EARLIER} {_STUDY}))"
)
# Advice, the lack of an earlier study, and a comparison of one side with the other.
_ONLY_SEEMS_TO = re.compile(
    r"\b(?:recommend|suggest(?:ed)?\b|follow[ -]?up|would|should|if\b|(?:un|not )available)"
    rf"|\b(?:no|without|absence of)(?: \w+)? (?:{_EARLIER}s?\b(?! \w)|{_EARLIER} (?:{_STUDY}|for|available)|comparison)"
    r"|\bcompared (?:to|with) the (?:left|right|other)"
)


def compares(sentence: str) -> bool:
    words = " ".join(sentence.lower().split())
    return bool(_COMPARES.search(words)) and not _ONLY_SEEMS_TO.search(words)
