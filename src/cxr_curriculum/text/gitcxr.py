"""GIT-CXR's cleaning of reports, and the target and context that it builds from their sections."""

import re

from cxr_curriculum.text.letters import lower_case

IMPRESSION_MARKER = "impression :"
FINDINGS_MARKER = "findings :"

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_UNWANTED = re.compile(r"[^\w.,/]")
_REPEAT = re.compile(r"([.,_/])\1+")


def clean(text: str | None) -> str:
    """Lower-case letters and `. , _ /` only. No colon survives, so a section cannot be mistaken for a marker."""
    text = _NUMBER.sub("_", lower_case(text or "")).replace(":", ".").replace(";", ".")
    text = _REPEAT.sub(r"\1", _UNWANTED.sub(" ", text))
    return " ".join(text.replace("/", " / ").split())


def target(impression: str | None, findings: str | None) -> str:
    """`impression : … findings : …`. Both markers stay when a section is empty."""
    return " ".join(filter(None, (IMPRESSION_MARKER, clean(impression), FINDINGS_MARKER, clean(findings))))


def context(history: str | None, indication: str | None) -> str:
    """The history, then the indication; empty when the study has neither."""
    return " ".join(filter(None, (clean(history), clean(indication))))
