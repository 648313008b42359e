"""Prompts that stand where reports should: echoed before the predictions, or in place of the references."""

import re

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.report_text import REPORT_WORD, without_debris

NEARLY_ALL = 0.9
REMEDY = "Decode only the new tokens, or give each row's prompt in a column `prompt`, and it will be removed."
_TASK = r"\b(?:report|findings|caption|image|picture|x-?ray|cxr|radiograph|describe|description|diagnosis)s?\b"
_WITH_OBJECT = r"\w+ (?:an?|any|the|this|these) "  # a request of this form may name the heart or the lungs
_TO_THE_MODEL = r"\b(?:me|you|your)\b"
# A request begins with a verb. There are too many to list, so these tell what is a statement or a heading.
_STATEMENT_VERB = r"\b(?:is|are|was|were|has|have|shows?|demonstrates?|reveals?|provided|obtained|submitted)\b"
_STATEMENT_START = (
    r"(?:the|an?|this|these|no|in|on|as|since|from|based|compar\w+|here|sure|"
    r"single|one|two|three|\d+|ap|pa|frontal|lateral|"
    r"portable|upright|supine|semi|limited|final|radiolog\w+|report|findings?|impressions?|images?|cxr|"
    r"exam|examination|evaluation|indication|clinical|medical|diagnostic|history|technique|study|"
    r"there|of|and|with|for|x{2,}|mild|moderate|severe|small|large|low|left|right|bilateral|new|overall|recommend\w*)\b"
)


def _openings(texts: pl.Series) -> pl.Series:
    """Each text's first sentence, label or line."""
    return without_debris(texts.str.head(300)).str.extract(r"\w[^.?!:\n]*\??", 0).str.strip_chars()


def _is_request(opening: str) -> bool:
    text = opening.lower()
    if text.endswith("?"):
        return True
    states = re.search(_STATEMENT_VERB, text) or re.match(f"{_STATEMENT_START}|{REPORT_WORD}", text)
    if not re.match(_WITH_OBJECT, text):
        states = states or re.search(REPORT_WORD, re.sub(f"{_TASK}|chest", "", text))
    return bool(re.search(_TASK, text) and (re.search(_TO_THE_MODEL, text) or not states))


def _requests(texts: pl.Series) -> pl.Series:
    """The openings that ask for a report, if nearly all texts have one."""
    openings = _openings(texts).drop_nulls()
    asking = openings.filter(openings.is_in([text for text in openings.unique() if _is_request(text)]))
    return asking if len(asking) >= NEARLY_ALL * len(openings) else asking.clear()


def refuse_echo(predictions: pl.Series, references: pl.Series, source: object) -> None:
    """Refuses predictions that open with a request, unless a reference opens as they do. Its end would be a guess."""
    asking = _requests(predictions)
    if len(asking) and asking[0].lower() not in _openings(references).str.to_lowercase():
        raise UserError(f"{source}: the predictions begin with an echoed prompt, such as {asking[0]!r}. {REMEDY}")


def refuse_questions(references: pl.Series, column: str, source: object) -> None:
    if len(asking := _requests(references)):
        raise UserError(
            f"{source}: {column} holds questions, such as {asking[0]!r}, and no reports. "
            "Name the references with --reference-column, or give the file that has them."
        )
