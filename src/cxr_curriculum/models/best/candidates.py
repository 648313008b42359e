"""The reports to choose from for one set of findings: the drafter's own, then revised a sentence at a time."""

from collections import Counter
from collections.abc import Sequence
from random import Random

import numpy as np
import torch

from cxr_curriculum.models.best.coherence import as_bits, claims_of, faults
from cxr_curriculum.models.best.consensus import Agreement, StandIns
from cxr_curriculum.models.best.drafter import Drafter
from cxr_curriculum.settings.best import WritingSettings

Report = tuple[str, ...]  # its sentences, without full stops

DRAFT_TEMPERATURE = 0.6
# Only the drafts' commonest sentences are kept: the rare ones are where the LSTM's grammar fails.
NORMAL_SENTENCES, SENTENCES_PER_FINDING = 100, 8
REVISED_PER_ROUND, PARENTS_PER_STYLE, TRIES = 1500, 3, 10
LEANING = 0.3  # towards one style, in the mixtures that revision serves; an image seldom tells more
FAULT_COST = 2  # BLEU-4 plus ROUGE-L cannot make up for one


def _sentences(text: str) -> Report:
    """What follows the last full stop was cut short."""
    return tuple(sentence.strip() for sentence in text.split(".")[:-1] if sentence.strip())


def _usable_sentences(drafts: Sequence[Report], findings: int) -> list[str]:
    counts = Counter(sentence for draft in drafts for sentence in draft)
    suited = [sentence for sentence, _ in counts.most_common() if claims_of(sentence).suits(findings)]
    chosen = [sentence for sentence in suited if not claims_of(sentence).stated][:NORMAL_SENTENCES]
    for place in range(findings.bit_length()):
        chosen += [sentence for sentence in suited if claims_of(sentence).stated >> place & 1][:SENTENCES_PER_FINDING]
    return list(dict.fromkeys(chosen))


def _revised(report: Report, sentences: Sequence[str], random: Random) -> Report:
    [edit] = random.choices(["replace", "add", "move", "drop"], weights=[12, 4, 3, 1])
    kept, new = list(report), random.choice(sentences)
    if edit != "add":
        old = kept.pop(random.randrange(len(kept)))
        new = old if edit == "move" else new
    if edit != "drop":
        kept.insert(random.randint(0, len(kept)), new)
    return tuple(kept)


class Candidates:
    """They depend on the findings and the seed alone, so a study's report does not depend on the other studies."""

    def __init__(
        self,
        drafter: Drafter,
        findings: Sequence[bool],
        style_shares: Sequence[float],
        settings: WritingSettings,
        seed: int,
    ) -> None:
        self.vocabulary, self.findings = drafter.vocabulary, as_bits(findings)
        self.random = Random(f"{seed} {self.findings}")
        generator = torch.Generator().manual_seed(self.random.getrandbits(63))
        self.stand_ins = StandIns(drafter.sample(findings, settings.drafts, 1.0, generator), len(style_shares))
        sampled = drafter.sample(findings, settings.drafts, DRAFT_TEMPERATURE, generator)
        drafts = [_sentences(self.vocabulary.decode(text)) for text in sampled]
        self.sentences = _usable_sentences(drafts, self.findings)

        usable = set(self.sentences)
        trimmed = (tuple(sentence for sentence in draft if sentence in usable) for draft in drafts)
        # An undertrained drafter may have no usable sentence. Then its first words are all there is.
        self.reports = list(dict.fromkeys(filter(None, trimmed))) or [(self.vocabulary.decode(sampled[0]),)]
        self.agreement, self.faults = self._assess(self.reports)
        mixtures = (1 - LEANING) * np.array(style_shares) + LEANING * np.eye(len(style_shares))
        for _ in range(settings.revisions if usable else 0):
            self._revise(mixtures)

    def choose(self, styles: np.ndarray) -> str:
        """The report for a study whose reference has each style with these probabilities."""
        return _text(self.reports[self._merit(styles).argmax()])

    def _merit(self, styles: np.ndarray) -> np.ndarray:
        mixture = styles.astype(np.float32)
        length = float(self.stand_ins.style_lengths @ mixture)
        return self.agreement.expected(mixture, length) - FAULT_COST * self.faults

    def _assess(self, reports: Sequence[Report]) -> tuple[Agreement, np.ndarray]:
        texts = [self.vocabulary.encode(_text(report).split()) for report in reports]
        return self.stand_ins.agreement(texts), np.array([faults(report, self.findings) for report in reports])

    def _revise(self, mixtures: np.ndarray) -> None:
        leading = [np.argsort(-self._merit(mixture), kind="stable")[:PARENTS_PER_STYLE] for mixture in mixtures]
        parents, known, new = np.unique(leading).tolist(), set(self.reports), []
        for _ in range(TRIES * REVISED_PER_ROUND):
            parent = self.random.choice(parents)
            report = _revised(self.reports[parent], self.sentences, self.random)
            if report and report not in known and faults(report, self.findings) <= self.faults[parent]:
                known.add(report)
                new.append(report)
                if len(new) == REVISED_PER_ROUND:
                    break
        if new:
            agreement, new_faults = self._assess(new)
            self.reports += new
            self.agreement, self.faults = self.agreement.joined(agreement), np.append(self.faults, new_faults)


def _text(report: Report) -> str:
    return " ".join(f"{sentence} ." for sentence in report)
