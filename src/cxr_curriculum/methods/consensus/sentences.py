"""Which sentences may stand in a report that states exactly some findings, and which may stand together.

A search for a high text score would otherwise repeat itself, call the lungs clear beside an opacity, and give every
patient the degenerative spine that many have.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

from cxr_curriculum.methods.findings.claims import PLAIN_NORMAL, PLAIN_STATEMENTS, claims_of


def stated_by(sentences: Sequence[str]) -> int:
    return reduce(or_, (claims_of(sentence).stated for sentence in sentences), 0)


def repetitions(sentences: Sequence[str]) -> int:
    """How often a sentence, or a subject, comes up again."""
    subjects, count = 0, len(sentences) - len(set(sentences))
    for claims in map(claims_of, sentences):
        count += (subjects & claims.subjects).bit_count()
        subjects |= claims.subjects
    return count


Report = tuple[str, ...]  # its sentences, without full stops

# Only the drafts' commonest sentences are kept: the rare ones are where the LSTM's grammar fails.
NORMAL_SENTENCES, SENTENCES_PER_FINDING = 100, 8


def split(text: str) -> Report:
    """A text's sentences. What follows the last full stop was cut short, and is dropped."""
    return tuple(sentence.strip() for sentence in text.split(".")[:-1] if sentence.strip())


def joined(report: Report) -> str:
    return " ".join(f"{sentence} ." for sentence in report)


class SentencePool:
    """The drafts' commonest sentences that suit these findings."""

    def __init__(self, drafts: Sequence[Report], findings: int) -> None:
        counts = Counter(sentence for draft in drafts for sentence in draft)
        suited = [sentence for sentence, _ in counts.most_common() if claims_of(sentence).suits(findings)]
        self.statements = {
            1 << place: [each for each in suited if claims_of(each).stated >> place & 1][:SENTENCES_PER_FINDING]
            or [plain]
            for place, plain in enumerate(PLAIN_STATEMENTS)
            if findings >> place & 1
        }
        normal = [sentence for sentence in suited if not claims_of(sentence).stated][:NORMAL_SENTENCES]
        stating = [sentence for sentences in self.statements.values() for sentence in sentences]
        self.sentences = list(dict.fromkeys(normal + stating)) or [PLAIN_NORMAL]

    def repaired(self, draft: Report) -> Report:
        """The draft without sentences from outside the pool, and with one for each finding that it omits."""
        kept = [sentence for sentence in draft if sentence in self.sentences]
        for finding, sentences in self.statements.items():
            if not stated_by(kept) & finding:
                kept.append(sentences[0])
        return tuple(kept or self.sentences[:1])
