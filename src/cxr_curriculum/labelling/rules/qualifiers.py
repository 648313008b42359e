"""On which side a finding lies, and how severe it is."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from cxr_curriculum.labelling.rules.lexicon import DEVICES, LARGE, OTHER, Role, Status
from cxr_curriculum.labelling.rules.phrases import END, LIST_LINKS, Phrase, phrases
from cxr_curriculum.labelling.rules.tokens import CONTENT, LINKS, NOUNS, REACH, Token

# Sides are bits, so that left and right make both. 0 is a side or severity that is not stated.
LEFT, RIGHT, BOTH = 1, 2, 3
MILD, MODERATE, SEVERE = 1, 2, 3
SIDE_NAMES = {LEFT: "left", RIGHT: "right", BOTH: "both"}
SEVERITY_NAMES = {MILD: "mild", MODERATE: "moderate", SEVERE: "severe"}


def _by_word(words: dict[int, str]) -> dict[str, int]:
    return {word: value for value, listed in words.items() for word in listed.split()}


SIDE_WORDS = _by_word(
    {
        LEFT: "left lt lingula lingular lul lll",
        RIGHT: "right rt rul rml rll",
        BOTH: "bilateral bilaterally both bibasilar bibasal biapical",
    }
)
SEVERITY_WORDS = _by_word(
    {
        MILD: "mild mildly minimal minimally slight slightly small tiny trace minor subtle",
        MODERATE: "moderate moderately",
        SEVERE: "severe severely large marked markedly extensive massive massively huge",
    }
)
_PAIRED = ("bases", "apices", "lobes", "angles", "sulci", "effusions", "pneumothoraces")  # both, unless a side is named
# The heart's own left and right, and the vessel or airway in which a tube ends, are no side of a finding.
_NO_SIDE = re.compile(r"atri(?:um|al)|ventric|heart|main|brachiocephalic|innominate")
# "Slightly larger" grades a change, and "large bore" a tube.
_NOT_GRADED = re.compile(r"bore|caliber|airway|bowel|cell|fissure|increasing|decreasing|improv|worsen|more|greater")
_COMPARATIVE = ("than", "greater", "larger", "worse", "more")
_DEVICE_END = ("tip", "terminat", "end", "lead", "cours")


def _side(tokens: Sequence[Token]) -> int:
    found = 0
    for token, following in pairwise((*tokens, END)):
        if not _NO_SIDE.match(following.text):
            found |= SIDE_WORDS.get(token.text.partition(" ")[0], 0)
    return found


def _severity(tokens: Sequence[Token]) -> int:
    """The highest, as in "small to moderate"."""
    grades = [
        SEVERITY_WORDS.get(token.text, 0)
        for token, following in pairwise((*tokens, END))
        if following.role is not Role.CHANGE and not _NOT_GRADED.match(following.text)
    ]
    return max(grades, default=0)


def _denies(phrase: Phrase) -> bool:
    return any(token.meaning is Status.DENIED or token.role in (Role.NOT, Role.GONE) for token in phrase.tokens)


def _names_nothing(phrase: Phrase) -> bool:
    return not phrase.has_predicate and phrase.roles.isdisjoint((Role.NOUN, Role.PART))


def _leads_on(phrase: Phrase, link: Token) -> bool:
    """True of "small left" in "small left and large right effusions", and of a heading such as "Left lung:"."""
    if phrase.findings or _denies(phrase) or link.role not in (*LIST_LINKS, Role.COLON):
        return False
    last = phrase.tokens[-1]
    if last.role in (Role.SIDE, Role.DEGREE) or last.text == "sided":
        return link.role is not Role.COMMA or _names_nothing(phrase)
    return _names_nothing(phrase) and (last.role is not Role.WORD or last.text in ("middle", "mid", "lower"))


def _goes_on(phrase: Phrase) -> bool:
    """True of ", left more than right" and "and in the right base", which are still about the last finding."""
    if phrase.findings or _denies(phrase) or phrase.link.role in (Role.BUT, Role.WITH):
        return False
    first = next((token for token in phrase.tokens if token.role not in (Role.FILLER, Role.THE, Role.VERB)), END)
    compares = any(token.text in _COMPARATIVE for token in phrase.tokens)
    return first.role not in (*CONTENT, Role.SIDE, Role.DEGREE) or compares or _names_nothing(phrase)


def _surroundings(found: list[Phrase], at: int) -> Iterator[tuple[Token, list[Token], list[Token]]]:
    """Each finding of a phrase, with its own words up to itself, and those after it."""
    tokens = found[at].tokens
    places = [place for place, token in enumerate(tokens) if token.role is Role.FINDING]
    for start, place, end in zip((-1, *places), places, (*places[1:], None), strict=False):
        before, after = tokens[start + 1 : place + 1], tokens[place + 1 : end]
        for earlier in range(at - 1, max(-1, at - REACH), -1) if start < 0 else ():
            trails = earlier > 0 and found[earlier - 1].findings and found[earlier + 1].link.role is Role.COMMA
            if trails or not _leads_on(found[earlier], found[earlier + 1].link):
                break
            before = found[earlier].tokens + before
        for later in range(at + 1, min(len(found), at + REACH)) if end is None else ():
            following = found[later + 1 : later + 2]
            opens_next = any(each.findings and each.link.role is Role.AND for each in following)
            if not _goes_on(found[later]) or (opens_next and found[later].tokens[-1].role is Role.SIDE):
                break
            after = after + found[later].tokens
        yield tokens[place], before, after


def _own_side(finding: Token, before: list[Token], after: list[Token]) -> int:
    if finding.meaning.observation == DEVICES:
        return _side(before) or _side(list(takewhile(lambda token: not token.text.startswith(_DEVICE_END), after)))
    # Words after a finding may be of something else, unless they only add a side: "left effusion, small on the right".
    adds = all(token.role not in NOUNS for token in after)
    named = _side(before) | _side(after) if adds else _side(before) or _side(after)
    paired = any(token.text in _PAIRED for token in (*before, *after)) or any(token.text == "lungs" for token in after)
    return named or (BOTH if paired else 0)


def _shares_place(phrase: Phrase, finding: Token, before: list[Token]) -> bool:
    """Whether a finding lies where the last one does: "an opacity at the left base, likely atelectasis"."""
    if phrase.link.role in (Role.OR, Role.VERSUS, Role.THAT) or finding is not phrase.findings[0]:
        return True
    if any(token.role in (Role.EXPLAINS, Role.CUE) for token in before):
        return phrase.link.role is not Role.BUT
    apart = any(token.role in (Role.DEGREE, Role.THE) or token.text in ("a", "an", "there") for token in before)
    return phrase.link.role in (Role.AND, Role.COMMA, Role.WITH) and not apart


def _qualify_findings(found: list[Phrase]) -> None:
    together: list[Token] = []  # the findings so far that lie in one place
    for at, phrase in enumerate(found):
        for finding, before, after in _surroundings(found, at):
            finding.side = _own_side(finding, before, after)
            predicate = list(takewhile(lambda token: token.role not in (*NOUNS, Role.EXPLAINS), after))
            finding.severity = _severity(before) or _severity(predicate)
            # Edema and devices seldom lie where their neighbours in a sentence do.
            alone = finding.status is Status.DENIED or finding.meaning.observation in (DEVICES, "Edema")
            if alone or not _shares_place(phrase, finding, before):
                together = []
            if alone:
                continue
            if together and (phrase.link.role in (Role.OR, Role.VERSUS) or phrase.link.text == "/"):
                finding.severity = finding.severity or together[-1].severity  # mild atelectasis or scarring
            if not finding.side and together:
                finding.side = together[-1].side
            elif not finding.side and phrase.link.role is Role.THAT and not _denies(found[at - 1]):
                finding.side = _side(found[at - 1].tokens)  # an irregular left rib, which is an old fracture
            elif not _side(before) and finding.text not in _PAIRED:
                for earlier in together:  # atelectasis or scarring at the left base
                    earlier.side = earlier.side or finding.side
            together = [*together[-REACH:], finding]


def qualify(tokens: list[Token]) -> None:
    """Gives findings and enlargements their side and severity. The tokens' statuses must have been marked."""
    stated = (token for token in tokens if token.role is Role.FINDING and token.status is not Status.DENIED)
    if any(token.meaning.observation != OTHER for token in stated):
        _qualify_findings(phrases(tokens))
    for place, token in enumerate(tokens):
        if token.meaning is LARGE:  # mildly to moderately enlarged; prominent markings at the left base
            before = takewhile(_is_adverb, reversed(tokens[max(0, place - REACH) : place]))
            token.severity = _severity(list(before)[::-1])
            token.side = _side(list(takewhile(lambda each: each.role not in LINKS, tokens[place : place + 2 * REACH])))


def _is_adverb(token: Token) -> bool:
    return token.text in SEVERITY_WORDS or token.text in ("to", "or") or token.role is Role.FILLER
