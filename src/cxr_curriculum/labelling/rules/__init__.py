"""The rule labeller: a vocabulary and a small grammar of clauses and scope. It needs no weights.

`layout` finds a report's statements and `tokens` looks their words up in `lexicon`. `objects` decides what each word is
said of, `phrases` where a clause ends, and `scopes` what the clause says of each finding. `qualifiers` adds each
finding's side and severity.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from cxr_curriculum.data.observations import ABNORMAL, NEGATIVE, POSITIVE, UNCERTAIN, WEAKEST_FIRST, Labels
from cxr_curriculum.labelling.rules import lexicon
from cxr_curriculum.labelling.rules.layout import sentences, statements
from cxr_curriculum.labelling.rules.lexicon import Finding, Role, Status
from cxr_curriculum.labelling.rules.objects import described_parts, disown
from cxr_curriculum.labelling.rules.qualifiers import qualify
from cxr_curriculum.labelling.rules.scopes import mark_statuses
from cxr_curriculum.labelling.rules.tokens import Token
from cxr_curriculum.labelling.settings import LabellerSettings


class Mention(NamedTuple):
    observation: str
    value: int
    indirect: bool
    side: int = 0
    severity: int = 0


class Details(NamedTuple):
    """The side and the severity of each of ABNORMAL, as `qualifiers` counts them. They are 0 unless it is positive."""

    sides: tuple[int, ...]
    severities: tuple[int, ...]


def _mentions(finding: Finding, status: Status, side: int = 0, severity: int = 0) -> Iterator[Mention]:
    if status is Status.DENIED:
        yield Mention(finding.observation, NEGATIVE, finding.indirect)
    elif status is not Status.ASIDE:
        for observation, value in ((finding.observation, finding.value), *finding.also):
            # In "atelectasis or scarring" the cause is in doubt, but not that there is an opacity.
            sure = status is Status.AFFIRMED or (status is Status.ALTERNATIVE and observation == lexicon.OPACITY)
            yield Mention(observation, value if sure else UNCERTAIN, finding.indirect, side, severity)


def _size_mentions(part: Finding, quality: Token) -> Iterator[Mention]:
    if quality.meaning == lexicon.LARGE:
        yield from _mentions(part, quality.status, quality.side, quality.severity)
    elif quality.status is not Status.ASIDE and not part.indirect:
        normal = quality.meaning == lexicon.USUAL and quality.status is not Status.DOUBTED
        # "Stable" does not say whether it was enlarged before, so any other word on its size decides.
        yield Mention(part.observation, NEGATIVE if normal else UNCERTAIN, quality.meaning == lexicon.STABLE)


@lru_cache(maxsize=100_000)  # reports repeat their sentences
def sentence_mentions(sentence: str, qualified: bool = False) -> frozenset[Mention]:
    """Sides and severities are read only if `qualified`, since labels alone are a fifth quicker without."""
    found: set[Mention] = set()
    for tokens in statements(sentence):
        has_part = any(token.role is Role.PART for token in tokens)
        if not has_part and not any(token.role is Role.FINDING or token.meaning == "calcium" for token in tokens):
            continue
        disown(tokens)
        mark_statuses(tokens)
        if qualified:
            qualify(tokens)
        for token in tokens:
            if token.role is Role.FINDING:
                found.update(_mentions(token.meaning, token.status, token.side, token.severity))
            elif token.meaning == "calcium":
                found.update(_mentions(Finding(lexicon.OTHER), token.status))
        for part, quality in described_parts(tokens) if has_part else ():
            found.update(_size_mentions(part, quality))
    return frozenset(found)


def _labels(report: Iterable[str]) -> Labels:
    named: dict[str, int | None] = {}
    signs: dict[str, int | None] = {}
    for observation, value, indirect, _, _ in chain.from_iterable(map(sentence_mentions, report)):
        values = signs if indirect else named
        values[observation] = max(values.get(observation), value, key=WEAKEST_FIRST.index)
    if named.get(lexicon.EFFUSION) == POSITIVE:
        signs.pop(lexicon.PLEURAL, None)  # the effusion explains a blunted angle
    seen = {name: value for name, value in signs.items() if value == POSITIVE}
    values = signs | named | seen
    abnormal = any(value in (POSITIVE, UNCERTAIN) for name, value in values.items() if name != lexicon.DEVICES)
    if named.get("Edema") == NEGATIVE:
        values["Edema"] = NEGATIVE  # congestion without edema
    return (*map(values.get, ABNORMAL), None if abnormal else POSITIVE)


def label_report(text: str) -> Labels:
    """One report's 14 labels. Of several mentions, positive beats uncertain, which beats negative."""
    return _labels(sentences(text))


def report_details(text: str) -> Details:
    """Of several mentions, the sides add up and the highest severity counts."""
    report = sentences(text)
    positive = {name for name, value in zip(ABNORMAL, _labels(report), strict=False) if value == POSITIVE}
    sides, severities = dict.fromkeys(ABNORMAL, 0), dict.fromkeys(ABNORMAL, 0)
    stating = (each for each in report if any(mention.observation in positive for mention in sentence_mentions(each)))
    for name, value, _, side, severity in chain.from_iterable(sentence_mentions(each, True) for each in stating):
        if value == POSITIVE and name in positive:
            sides[name] |= 0 if name in lexicon.MIDLINE else side
            severities[name] = max(severities[name], 0 if name in lexicon.UNGRADED else severity)
    return Details(tuple(sides.values()), tuple(severities.values()))


def label_reports(texts: Sequence[str], settings: LabellerSettings) -> list[Labels]:
    return [label_report(text) for text in texts]
