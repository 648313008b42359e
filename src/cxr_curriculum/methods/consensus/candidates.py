"""The reports to choose from for one set of findings: the drafter's own, then revised a sentence at a time.

Each is judged by the score that it can expect, when reports sampled from the drafter stand in for the reference.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist

from cxr_curriculum.evaluation.overlap.bleu import ORDERS, corpus_bleu
from cxr_curriculum.evaluation.overlap.rouge import COCO_BETA
from cxr_curriculum.methods.consensus.drafter import Drafter
from cxr_curriculum.methods.consensus.sentences import Report, SentencePool, joined, repetitions, split, stated_by
from cxr_curriculum.methods.consensus.settings import WritingSettings
from cxr_curriculum.methods.findings.claims import as_bits

Text = Sequence[int]


def _occurrences(text: Text, order: int) -> list[tuple[tuple[int, ...], int]]:
    """Each n-gram's occurrences, numbered, so that those shared by two texts are BLEU's clipped matches."""
    counts = Counter(zip(*(text[start:] for start in range(order)), strict=False))
    return [(ngram, number) for ngram, count in counts.items() for number in range(count)]


class Agreement(NamedTuple):
    """How far candidates agree with the pseudo-references, as a mean over those of each style."""

    lengths: np.ndarray  # (candidates,)
    matches: np.ndarray  # (candidates, orders, styles)
    rouge: np.ndarray  # (candidates, styles)

    def expected(self, mixture: np.ndarray, reference_length: float) -> np.ndarray:
        """BLEU-4 plus ROUGE-L of each candidate, if the reference's style has the probabilities `mixture`."""
        lengths = self.lengths[:, None]
        ngrams = np.maximum(0, lengths + 1 - np.array(ORDERS))
        totals = np.hstack([np.full(lengths.shape, reference_length), lengths, self.matches @ mixture, ngrams])
        return corpus_bleu(totals, coco=True)[:, -1] + self.rouge @ mixture


class PseudoReferences:
    """Sampled reports that stand in for the reference: equally many of each style, one style after another."""

    def __init__(self, texts: Sequence[Text], styles: int) -> None:
        from sklearn.feature_extraction.text import CountVectorizer  # slow to load, and other exports need none of it

        self.texts, self.lengths = texts, np.array([len(text) for text in texts], np.float32)
        each = len(texts) // styles
        self.by_style = np.eye(styles, dtype=np.float32).repeat(each, axis=0) / each
        self.style_lengths = self.lengths @ self.by_style
        self.counters = [CountVectorizer(analyzer=partial(_occurrences, order=n), dtype=np.float32) for n in ORDERS]
        # The last text matches nothing, and keeps every order's vocabulary from being empty.
        padded = [*texts, [-1] * max(ORDERS)]
        self.chances = [counter.fit_transform(padded)[:-1].T @ self.by_style for counter in self.counters]

    def agreement(self, candidates: Sequence[Text]) -> Agreement:
        lengths = np.array([len(text) for text in candidates], np.float32)
        matches = [
            each.transform(candidates) @ chances for each, chances in zip(self.counters, self.chances, strict=True)
        ]
        common = cdist(candidates, self.texts, scorer=LCSseq.similarity, dtype=np.float32)
        rouge = (1 + COCO_BETA**2) * common / (lengths[:, None] + COCO_BETA**2 * self.lengths)
        return Agreement(lengths, np.stack(matches, axis=1), rouge @ self.by_style)


DRAFT_TEMPERATURE = 0.6
REVISED_PER_ROUND, TRIES = 1500, 10
PARENTS, KEPT = 3, 32  # for each style: the reports that are revised, and those that are left to choose from
LEANING = 0.3  # towards one style, in the mixtures that the search serves; an image seldom tells more
REPETITION_COST = 2  # BLEU-4 plus ROUGE-L cannot make up for one


@dataclass
class Candidates:
    reports: list[Report]
    agreement: Agreement
    repeated: np.ndarray
    style_lengths: np.ndarray  # the pseudo-references' mean

    def choose(self, styles: np.ndarray) -> str:
        """The report for a study whose reference has each style with these probabilities."""
        return joined(self.reports[self._utility(styles).argmax()])

    def leading(self, mixtures: np.ndarray, count: int) -> list[int]:
        return np.unique([np.argsort(-self._utility(each), kind="stable")[:count] for each in mixtures]).tolist()

    def _utility(self, styles: np.ndarray) -> np.ndarray:
        mixture = styles.astype(np.float32)
        return self.agreement.expected(mixture, self.style_lengths @ mixture) - REPETITION_COST * self.repeated

    def add(self, other: "Candidates") -> None:
        self.reports += other.reports
        self.agreement = Agreement(*map(np.concatenate, zip(self.agreement, other.agreement, strict=True)))
        self.repeated = np.append(self.repeated, other.repeated)

    def only(self, rows: list[int]) -> "Candidates":
        agreement = Agreement(*(part[rows] for part in self.agreement))
        return Candidates([self.reports[row] for row in rows], agreement, self.repeated[rows], self.style_lengths)


def _edited(report: Report, sentences: Sequence[str], random: Random) -> Report:
    [edit] = random.choices(["replace", "add", "move", "drop"], weights=[12, 4, 3, 1])
    kept, new = list(report), random.choice(sentences)
    if edit != "add":
        old = kept.pop(random.randrange(len(kept)))
        new = old if edit == "move" else new
    if edit != "drop":
        kept.insert(random.randint(0, len(kept)), new)
    return tuple(kept)


def _revisions(found: Candidates, parents: list[int], pool: SentencePool, random: Random) -> list[Report]:
    """New reports, each one edit from a parent, with the same findings and no more repetitions."""
    findings, known, new = stated_by(found.reports[0]), set(found.reports), []
    for _ in range(TRIES * REVISED_PER_ROUND):
        parent = random.choice(parents)
        report = _edited(found.reports[parent], pool.sentences, random)
        if (
            report
            and report not in known
            and stated_by(report) == findings
            and repetitions(report) <= found.repeated[parent]
        ):
            known.add(report)
            new.append(report)
            if len(new) == REVISED_PER_ROUND:
                break
    return new


def find_candidates(
    drafter: Drafter, findings: Sequence[bool], style_shares: Sequence[float], settings: WritingSettings, seed: int
) -> Candidates:
    """Search for reports that state exactly the `findings`. They depend on those and the seed, not on any study."""
    vocabulary, random = drafter.vocabulary, Random(f"{seed} {as_bits(findings)}")
    generator = torch.Generator().manual_seed(random.getrandbits(63))
    references = PseudoReferences(drafter.drafts(findings, settings.drafts, 1.0, generator), len(style_shares))
    sampled = drafter.drafts(findings, settings.drafts, DRAFT_TEMPERATURE, generator)
    drafts = [split(vocabulary.decode(text)) for text in sampled]
    pool = SentencePool(drafts, as_bits(findings))

    def assessed(reports: list[Report]) -> Candidates:
        agreement = references.agreement([vocabulary.encode(joined(report).split()) for report in reports])
        return Candidates(reports, agreement, np.array(list(map(repetitions, reports))), references.style_lengths)

    found = assessed(list(dict.fromkeys(map(pool.repaired, drafts))))
    mixtures = (1 - LEANING) * np.array(style_shares) + LEANING * np.eye(len(style_shares))
    for _ in range(settings.revisions):
        if new := _revisions(found, found.leading(mixtures, PARENTS), pool, random):
            found.add(assessed(new))
    return found.only(found.leading(mixtures, KEPT))
