"""From a report's layout to its statements: full stops, lists, headings and wrapped lines."""

import re
from collections.abc import Iterator
from itertools import pairwise

from cxr_curriculum.data.text.words import split_sentences
from cxr_curriculum.labelling.rules.lexicon import Role
from cxr_curriculum.labelling.rules.tokens import (
    CONTENT,
    LINE_MARKS,
    LINKS,
    MARKERS,
    NOUNS,
    PREPOSITIONS,
    REACH,
    Token,
    is_adjective,
    tokens_of,
)

# A line's mark: it starts with a capital, with a small letter, or in text that is all of one case.
_CAPITAL, _SMALL, _SAME = tuple(LINE_MARKS)
_ITEM = re.compile(
    r"(?:[-–—*•·▪●◦>#+]+|\(?(?:\d{1,2}|[a-hA-H]|[ivx]{2,4})\)|\d{1,2}[.:](?!\d)"
    r"|(?:\d{1,2} ?-|[a-h]\.|[IVX]{1,4}\.)(?= )) ?"
)
_INLINE_ITEM = re.compile(r" (?:\(?\d{1,2}\)|[•▪●|]) ")
_HEADING = re.compile(r"[^\W\d][\w ,/&]{0,40}:(?!\d\d)")
_LEAD_IN = re.compile(
    r"\b(?:no|of|for|without|exclude|out|includes?|following|absent|negatives?|seen|identified) ?:$", re.IGNORECASE
)
_QUERY = re.compile(r"(?<![\w?)])\?+(?= ?\w)")
_QUESTION = re.compile(r"(?<=[\w(]) ?\?+")


def _paragraphs(text: str) -> Iterator[str]:
    """Runs of lines that may be one wrapped text. A list item or a heading starts another."""
    one_case = text.isupper() or text.islower()
    lines: list[str] = []
    after_blank = False
    items = None  # how many stand so far under a line such as "No evidence of:", which governs them all
    for written in text.splitlines():
        if not (line := " ".join(written.split())):
            after_blank = True
            continue
        if item := _ITEM.match(line):
            line = line[item.end() :]
        if item and items is not None:
            lines.append(f"{', or' if items else ''} {line.rstrip('.')}")
            items += 1
            continue
        is_answer = lines and lines[-1].endswith(":")
        if items or _HEADING.match(line) or (item and not is_answer):
            yield " ".join(lines)
            lines = []
        items = 0 if _LEAD_IN.search(line[-16:]) else None
        if lines and not lines[-1].endswith("."):
            case = _SAME if one_case or line[:2].isupper() else _CAPITAL if line[:1].isupper() else _SMALL
            lines.append(_CAPITAL if after_blank else case)
        lines.append(line)
        after_blank = False
    yield " ".join(lines)


_LONGEST_HEADING = 5  # words
_ANSWER = re.compile(r"(?:none|absent|yes|no|nil|negative|not)(?: seen| identified| present)?")
_SIZE_ANSWER = re.compile(r"(?:(?:within )?normal|unremarkable|(?:\w+ly )?enlarged)(?: limits| size| in size)?")
_DENIED_AGAIN = re.compile(r"(?:there is )?no (?:evidence of )?(?:pleural |pulmonary |focal )?(\w+)")
_GONE_SINCE = re.compile(
    r"(?i)(?:this|these|it|they) ((?:has|have|is|are) (?:(?:now|since|completely|fully) )*"
    r"(?:resolved|cleared|been removed|no longer (?:seen|present|visible))\.?)"
)
_CONTEXT = re.compile(
    r"(?:(?:clinical|patient|past|medical|relevant) ){0,2}"
    r"(?:history|hx|indications?|information|details|data|question|concern|reason for \w+|recommendations?) ?:",
    re.IGNORECASE,
)
_THERE_WAS = re.compile(r"(?i)(?:\bthere (?:was|were)|^(?:\w+ ){2,4}(?:showed|demonstrated)) (?:an? )?")
_AFTER_CONTEXT = re.compile(r"(?:findings?|comparisons?|technique|exam\w*|report) ?:", re.IGNORECASE)


def _answers(heading: str, sentence: str) -> bool:
    """Whether a full stop stands for a heading's colon, as in GIT's spelling: "pneumothorax. none."."""
    if heading.count(" ") > _LONGEST_HEADING or ":" in heading:
        return False
    heading, sentence = heading.lower().rstrip(" ."), sentence.lower().rstrip(" .")
    if heading.startswith("no "):
        return False
    if again := _DENIED_AGAIN.match(sentence):
        return heading.endswith(again[1]) or bool(_ANSWER.fullmatch(sentence))
    is_organ = any(organ in heading for organ in ("heart", "cardiac", "mediastin"))
    return bool(_ANSWER.fullmatch(sentence) or (is_organ and _SIZE_ANSWER.fullmatch(sentence)))


def sentences(text: str) -> list[str]:
    """The sentences, less those between a heading such as `History:` and the findings."""
    found: list[str] = []
    context = None  # where the sentences after such a heading's own start
    for paragraph in _paragraphs(text):
        if "?" in paragraph:
            paragraph = _QUESTION.sub(" questioned.", _QUERY.sub(" query ", paragraph))
        for sentence in split_sentences(_INLINE_ITEM.sub(" . ", paragraph)):
            if _HEADING.match(sentence):
                if context is not None and _AFTER_CONTEXT.match(sentence):
                    del found[context:]
                context = len(found) + 1 if _CONTEXT.match(sentence) else None
            if found and _answers(found[-1], sentence):
                sentence = f"{found.pop().rstrip(' .').removesuffix(' questioned')} : {sentence}"
            elif found and (gone := _GONE_SINCE.fullmatch(sentence)):
                sentence = f"{_THERE_WAS.sub('the ', found.pop()).rstrip(' .')} {gone[1]}"
            found.append(sentence)
    return found


_DANGLING = LINKS | {*PREPOSITIONS, Role.THE, Role.VERB, Role.NOT, Role.EXPLAINS, Role.SHOWS, Role.PARTLY, Role.DETAIL}
_DANGLING_FILLER = re.compile(
    r"(?:of|for|evidence|any|definite|obvious|significant|interval|(?<!lateral)(?<!previous)ly)$"
)
_CONTINUING = (LINKS - {Role.BUT}) | {Role.VERB, Role.EXPLAINS, Role.VERDICT, Role.NOT}
_OPENING = MARKERS | {Role.FINDING, Role.PART, Role.SITE, Role.THE}


def _dangles(earlier: Token, last: Token) -> bool:
    """Whether a line cannot end with `last`."""
    is_answer = earlier.role in (Role.COLON, Role.VERB) or earlier.role in NOUNS
    if last.role is Role.CUE:
        return last.text != "none" and not (is_answer and (last.text != "no" or earlier.role is Role.COLON))
    if last.role in (Role.DEGREE, Role.QUALITY, Role.SIDE):
        return earlier.role in (Role.CUE, Role.OR) or (earlier.role is Role.COMMA and last.role is not Role.QUALITY)
    if last.role in (Role.WORD, Role.SITE) and earlier.role in (Role.CUE, Role.OR):
        return not last.text.endswith(("ion", "ies", "ts", "es", "gs", "ns"))  # likelier an adjective: no overt
    if last.role is Role.FILLER:
        return bool(_DANGLING_FILLER.search(last.text[-12:]))
    return last.role in _DANGLING or (last.role in CONTENT and is_adjective(last))


def _ends_statement(earlier: Token, last: Token, following: list[Token], stopped: bool) -> bool:
    """Whether the line break after `last` parts two statements, or only wraps one."""
    first = following[0]
    is_answer = first.text in ("none", "nil", "negative") and not (following[1:] and not following[1].new_line)
    if is_answer or _dangles(earlier, last):
        return False
    if first.role in _CONTINUING and not (first.role is Role.NOT and first.new_line == _CAPITAL):
        return False
    if first.new_line == _CAPITAL:
        return True
    if first.new_line == _SAME and not stopped:
        alone = not following[1:] or following[1].role not in CONTENT | MARKERS or following[1].new_line
        said_of_last = first.role in (Role.SEEN, *PREPOSITIONS) or (first.role is Role.GONE and alone)
        return not said_of_last and not (last.role is Role.PART and first.role in (Role.QUALITY, Role.FILLER))
    in_list = any(token.role is Role.OR for token in following)
    opens = first.role in _OPENING and first.meaning != last.meaning
    return last.role in (Role.FINDING, Role.NOUN) and opens and not in_list


def statements(sentence: str) -> Iterator[list[Token]]:
    """A sentence's tokens, parted where its lines are findings of their own."""
    tokens, stopped = tokens_of(sentence), sentence.endswith(".")
    start = 0
    for place, (last, first) in enumerate(pairwise(tokens), 1):
        if first.new_line and _ends_statement(tokens[max(0, place - 2)], last, tokens[place : place + REACH], stopped):
            # A heading alone on its line keeps the answer below it.
            if place - start <= 2 and first.text in ("no", "there") and last.role is Role.FINDING:
                continue
            yield tokens[start:place]
            start = place
    yield tokens[start:]
