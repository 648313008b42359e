"""What is wrong with a report that should state exactly some findings.

A search for a high text score would otherwise repeat itself, call the lungs clear beside an opacity, and give every
patient the degenerative spine that many have.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from cxr_curriculum.labelling.observations import ABNORMAL, NEGATIVE, POSITIVE
from cxr_curriculum.labelling.rules import label_report

_IN_THE_LUNGS = ("Lung Opacity", "Lung Lesion", "Edema", "Consolidation", "Pneumonia", "Atelectasis")
# What a sentence without findings may be about, and the findings that it then rules out. The labeller takes "the lungs
# are clear" to mention no observation at all.
_TOPICS = {
    r"\blungs\b|\blung (?:fields|parenchyma)": _IN_THE_LUNGS,
    r"\b(?:heart|cardi)": ("Cardiomegaly",),
    r"mediastin": ("Enlarged Cardiomediastinum",),
    r"vascul": ("Edema",),
    r"pleural spaces|costophrenic": ("Pleural Effusion", "Pneumothorax", "Pleural Other"),
    r"\b(?:bon[ey]|osseous|skelet|ribs)": ("Fracture",),
    r"\bfocal\b": (),
}


def as_bits(flags: Iterable[object]) -> int:
    """A set of findings is an integer, with a bit for each of ABNORMAL."""
    return sum(1 << place for place, flag in enumerate(flags) if flag)


class Claims(NamedTuple):
    stated: int
    denied: int
    subjects: int  # the findings that it mentions, then its topics
    aside: bool  # it asserts or suspects something abnormal, but none of the findings
    presumed: int  # "the lungs are otherwise clear" needs one of these beside it

    def suits(self, findings: int) -> bool:
        misplaced = self.presumed and not self.presumed & findings
        return not (self.stated & ~findings or self.denied & findings or self.aside or misplaced)


@lru_cache(maxsize=100_000)
def claims_of(sentence: str) -> Claims:
    *values, no_finding = label_report(sentence)
    stated, denied = (as_bits(value == kind for value in values) for kind in (POSITIVE, NEGATIVE))
    topics = [not stated and re.search(pattern, sentence) for pattern in _TOPICS]
    subjects = stated | denied | as_bits(topics) << len(ABNORMAL)
    ruled_out = {name for found, names in zip(topics, _TOPICS.values(), strict=True) if found for name in names}
    covered, aside = as_bits(name in ruled_out for name in ABNORMAL), not stated and no_finding != POSITIVE
    if "otherwise" in sentence:
        return Claims(stated, denied, subjects, aside, covered or as_bits(ABNORMAL))
    return Claims(stated, denied | covered, subjects, aside, 0)


def faults(sentences: Sequence[str], findings: int) -> int:
    """Of a report whose sentences each suit `findings`: those that it omits, twice over, and its repetitions."""
    stated = subjects = 0
    repeated = len(sentences) - len(set(sentences))
    for claims in map(claims_of, sentences):
        repeated += (subjects & claims.subjects).bit_count()
        stated, subjects = stated | claims.stated, subjects | claims.subjects
    return 2 * (findings & ~stated).bit_count() + repeated
