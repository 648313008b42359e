"""What one sentence states and denies, and so whether it may stand in a report with certain findings."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from cxr_curriculum.data.observations import ABNORMAL, NEGATIVE, POSITIVE
from cxr_curriculum.labelling.rules import label_report
from cxr_curriculum.labelling.rules.comparisons import compares
from cxr_curriculum.labelling.rules.qualifiers import BOTH, SEVERITY_WORDS, SIDE_WORDS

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
    r"air ?space|infiltrat|opacit": ("Lung Opacity", "Consolidation", "Pneumonia"),
    r"\bfocal\b": (),
}
_STUTTER = re.compile(r"\b(\w{6,})\b.*\b\1\b|\b(\w+) \2\b")
# For a finding that a model fails to put into words, in the order of ABNORMAL.
PLAIN_STATEMENTS = (
    "the mediastinum is widened",
    "the heart is enlarged",
    "there is an opacity",
    "there is a lung lesion",
    "there is pulmonary edema",
    "there is consolidation",
    "there is pneumonia",
    "there is atelectasis",
    "there is a pneumothorax",
    "there is a pleural effusion",
    "there is pleural thickening",
    "there is a fracture",
    "a support device is present",
)
PLAIN_NORMAL = "no acute abnormality"
# Only a finding's presence is read from the image, so its sentence may hold these words alone. Any other could give a
# side, place, size, number or kind, which would merely be the commonest in training.
_BARE_WORDS = frozenset(
    f"{' '.join(PLAIN_STATEMENTS)} are of and with appears seen noted identified demonstrated evidence size cardiac "
    "silhouette cardiomegaly enlargement mediastinal widening".split()
)
_DENIAL = re.compile(r"\b(?:no|without|negative|free of|clear of)\b")


def as_bits(flags: Iterable[object]) -> int:
    """A set of findings is an integer, with a bit for each of ABNORMAL."""
    return sum(1 << place for place, flag in enumerate(flags) if flag)


class Claims(NamedTuple):
    stated: int
    denied: int
    subjects: int  # the findings that it mentions, then its topics
    unusable: bool
    presumed: int  # "the lungs are otherwise clear" needs one of these beside it

    def suits(self, findings: int) -> bool:
        misplaced = self.presumed and not self.presumed & findings
        return not (self.stated & ~findings or self.denied & findings or self.unusable or misplaced)


def _adds_detail(sentence: str, stated: int) -> bool:
    """Whether it says more than a head that reads the 13 findings can know. "No large effusion" does not."""
    if stated:
        return not _BARE_WORDS.issuperset(sentence.split())
    one_sided = any(SIDE_WORDS.get(word, BOTH) != BOTH for word in sentence.split())
    graded = not SEVERITY_WORDS.keys().isdisjoint(_DENIAL.split(sentence)[0].split())
    return one_sided or graded or compares(sentence)


@lru_cache(maxsize=100_000)
def claims_of(sentence: str) -> Claims:
    *values, no_finding = label_report(sentence)
    stated, denied = (as_bits(value == kind for value in values) for kind in (POSITIVE, NEGATIVE))
    topics = [not stated and re.search(pattern, sentence) for pattern in _TOPICS]
    subjects = stated | denied | as_bits(topics) << len(ABNORMAL)
    ruled_out = {name for found, names in zip(topics, _TOPICS.values(), strict=True) if found for name in names}
    covered = as_bits(name in ruled_out for name in ABNORMAL)
    unread = not stated and no_finding != POSITIVE  # an abnormality beyond the 13, or one in doubt
    unusable = bool(unread or _adds_detail(sentence, stated) or _STUTTER.search(sentence))
    if "otherwise" in sentence:
        return Claims(stated, denied, subjects, unusable, covered or as_bits(ABNORMAL))
    return Claims(stated, denied | covered, subjects, unusable, 0)
