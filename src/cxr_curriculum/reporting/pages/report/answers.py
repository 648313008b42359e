"""Three questions that a table can answer: did the change help, is a constant report beaten, is the image read?

Every figure is quoted from the table's file of comparisons. Nothing is tested here.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.metrics import METRICS
from cxr_curriculum.evaluation.power import POWER
from cxr_curriculum.evaluation.uncertainty import FEW_PATIENTS, LEVEL
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.reporting.pages.report.names import Names
from cxr_curriculum.reporting.tables.layout import CellFormatter, Row, filled, p_value, seed_count, whole_set
from cxr_curriculum.reporting.tables.pairs import (
    CHANGE,
    CONSTANT,
    IMAGE,
    QUESTIONS,
    SHUFFLED,
    is_constant,
    is_model,
    is_trained,
)
from cxr_curriculum.reporting.tables.paper_layout import readable
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.reporting.tables.tested import GAIN
from cxr_curriculum.reporting.tables.training_facts import NOT_ALONE

# The metrics that answer for a table which chose none, each with the one that takes its place if it was rewarded.
HEADLINE_METRICS = {"bleu4": "meteor", "rouge_l": "meteor", "f1_abnormal": "f1_abnormal_given"}
_SAME = "No measurable difference"


@dataclass(frozen=True)
class Difference:
    """Two systems' difference in one metric. Its p-value is corrected, and its interval is not. NaN is unknown."""

    metric: str  # its title
    falls: bool  # as reports get better
    size: float
    low: float
    high: float
    p: float
    of_findings: bool = False
    detectable: float = np.nan
    seeds_needed: float = np.nan

    @property
    def direction(self) -> int:
        """1 is measurably better, and -1 measurably worse."""
        return 0 if not (self.p < LEVEL and self.size) else 1 if (self.size < 0) == self.falls else -1

    def __str__(self) -> str:
        if np.isnan(self.p):
            return f"{self.metric} {self.size:+z.3f}"
        return f"{self.metric} {self.size:+z.3f} ({self.low:+z.3f} to {self.high:+z.3f}, {p_value(self.p, named=True)})"


def _no_larger_than(differences: Iterable[Difference]) -> str:
    """The verdict of finding nothing, with the far end of each metric's intervals."""
    bounds: dict[str, float] = {}
    for each in (each for each in differences if not np.isnan(each.p)):
        bounds[each.metric] = max(bounds.get(each.metric, 0), abs(each.low), abs(each.high))
    return "No difference larger than " + ", ".join(f"{bound:.3f} in {metric}" for metric, bound in bounds.items())


@dataclass(frozen=True)
class Answer:
    question: str
    model: str
    other: str
    key: tuple[str, str, str]  # the dataset and both systems
    seeds: int  # the fewest of a trained side
    differences: list[Difference]
    gain: Difference | None = None  # the image gain against 0. Where there is one, it decides the outcome
    rewarded: Sequence[Difference] = ()  # in what a side was rewarded on, which decides nothing
    differs_in: str = ""  # the settings
    confounded: bool = False  # both the curriculum and something else differ
    few_patients: bool = False
    stand_in: str = ""  # the labeller, if it is one
    condition: str = ""  # in a table with `conditions`

    @property
    def deciding(self) -> list[Difference]:
        return [self.gain] if self.gain else self.differences

    @property
    def is_tested(self) -> bool:
        return not np.isnan([each.p for each in self.deciding]).all()

    def with_direction(self, direction: int) -> list[Difference]:
        return [each for each in self.differences if each.direction == direction]

    @property
    def _sure(self) -> list[Difference]:
        """Any metric can decide, so p must allow for their number (Bonferroni)."""
        return [each for each in self.deciding if each.direction and each.p * len(self.deciding) < LEVEL]

    @property
    def outcome(self) -> str:
        better, worse = (any(each.direction == way for each in self._sure) for way in (1, -1))
        return "mixed" if better and worse else "better" if better else "worse" if worse else "same"

    @property
    def kind(self) -> str:
        """The verdict without figures."""
        if not self.deciding:
            return "Cannot tell: it was rewarded on every score of the table"
        if not self.is_tested:
            lack = "One seed cannot tell" if self.seeds == 1 else "Too few reports have this score"
            return "Too few patients to tell" if self.few_patients else lack
        if self.outcome == "same":
            doubtful = any(each.direction for each in self.deciding)
            return "Unsure: among several metrics, chance can do as much" if doubtful else _SAME
        if self.confounded:
            return f"{self.outcome.capitalize()}, but {NOT_ALONE}"
        if self.outcome != "better":
            return {"worse": "No, it is worse", "mixed": "Mixed"}[self.outcome]
        findings = [each.direction for each in self.differences if each.of_findings]
        how = "wording" if self.with_direction(1) else "loss"
        if findings:
            return "Yes" if any(findings) else f"Yes in its {how}, but not in its findings"
        if any(each.of_findings for each in self.rewarded):
            return f"Yes in its {how}; its findings were rewarded, so they cannot tell"
        return "Yes" if self.differences else "Yes in its loss; its reports were not tested"

    @property
    def verdict(self) -> str:
        return _no_larger_than(self.deciding) if self.kind == _SAME else self.kind

    @property
    def sentences(self) -> str:
        phrases = {1: "is better in", -1: "is worse in", 0: "is not measurably different in"}
        phrases = phrases if self.is_tested else {0: "differs in these runs by"}
        found = {phrase: ", ".join(map(str, self.with_direction(way))) for way, phrase in phrases.items()}
        parts = [f"{phrase} {listed}" for phrase, listed in found.items() if listed]
        said = [f"{self.model}: {self.gain}, in nats a report."] if self.gain else []
        said += [f"Against {self.other}, {self.model} {'; '.join(parts)}."] if parts else []
        if rewarded := ", ".join(map(str, self.rewarded)):
            whose = "" if parts else f", for {self.model} against {self.other}"
            said.append(f"Rewarded in training, and so left out of the verdict{whose}: {rewarded}.")
        if self.stand_in and self._sure and all(each.of_findings for each in self._sure):
            said.append(f"This verdict rests on the labeller “{self.stand_in}”, a stand-in for CheXbert.")
        said += self._power() if self.outcome == "same" else []
        said += [f"What differs: {self.differs_in}."] if self.differs_in else []
        said += ["To judge the curriculum, test it against the same settings without it."] if self.confounded else []
        return " ".join(said)

    def _power(self) -> list[str]:
        known = [each for each in self.deciding if not (each.direction or np.isnan(each.detectable))]
        listed = ", ".join(
            f"{each.detectable:.3f} in {each.metric}"
            + ("" if np.isnan(each.seeds_needed) else f" (the observed one needs {seed_count(each.seeds_needed)})")
            for each in known
        )
        return [f"With a power of {POWER:.0%}, the test would find a difference of {listed}."] if known else []


@dataclass(frozen=True)
class TableAnswers:
    name: str
    title: str
    answers: list[Answer]
    models: dict[tuple[str, str], str]  # the trained rows' names, by dataset and system
    outscored: dict[tuple[str, str], str]  # a sentence for each control that scores above one of them, likewise

    @property
    def compared(self) -> list[Answer]:
        """The answers that compare two rows."""
        return [answer for answer in self.answers if answer.differences]


@dataclass(frozen=True)
class Summary:
    question: str
    answers: list[Answer]
    missing: list[str]

    @property
    def verdicts(self) -> dict[str, list[str]]:
        """Each verdict, with the models that got it."""
        kinds: dict[tuple[str, ...], list[Answer]] = {}
        for answer in self.answers:
            # Models share a bound only if it is of the same metrics.
            bounded = [each.metric for each in answer.deciding] if answer.kind == _SAME else []
            kinds.setdefault((answer.kind, *bounded), []).append(answer)
        models: dict[str, list[str]] = {}
        for (kind, *_), own in kinds.items():
            verdict = _no_larger_than(each for one in own for each in one.deciding) if kind == _SAME else kind
            models[verdict] = list(dict.fromkeys(answer.model for answer in own))
        return models


def _difference(line: Row, formatter: CellFormatter) -> Difference:
    name, columns = line["metric"], ("diff", "diff_low", "diff_high", "p", "detectable", "seeds_needed")
    size, low, high, p, *power = (np.nan if line[column] is None else line[column] for column in columns)
    labelled = name in METRICS and METRICS[name].labelled
    return Difference(formatter.heading(name), formatter.falls(name), size, low, high, p, labelled, *power)


def _answering(lines: Mapping[str, Row], chosen: Sequence[str]) -> list[Row]:
    """Of one comparison's lines by metric, those that an answer gives."""
    names = [name for name in chosen or HEADLINE_METRICS if name in lines]
    names += [] if chosen else [HEADLINE_METRICS[name] for name in names if lines[name]["rewarded"]]
    return [lines[name] for name in dict.fromkeys(names) if name in lines]


def _outscored(control: Row, models: Sequence[Row], metrics: Sequence[str], formatter: CellFormatter) -> Iterator[str]:
    for name in (name for name in metrics if control[name] is not None):
        sign = -1 if formatter.falls(name) else 1
        alike = (row for row in models if all(row[key] == control[key] for key in ("dataset", "protocol", "n")))
        if below := [row for row in alike if row[name] is not None and sign * row[name] < sign * control[name]]:
            listed = ", ".join(f"{row['name']} ({row[name]:.3f})" for row in below)
            yield f"in {formatter.heading(name)} ({control[name]:.3f}) than {listed}"


def answers_of(table: StoredTable, names: Names | None = None) -> TableAnswers:
    """What one table answers, with its own names for the rows unless the page has others."""
    plan, formatter, called = table.plan, CellFormatter(table.plan.lower_is_better), names or Names([table])
    several = table.rows["dataset"].n_unique() > 1
    rows: dict[tuple[str, str], Row] = {
        (row["dataset"], row["system"]): row
        | {"name": called.of(row["system"]) + (f" on {row['dataset']}" if several else "")}
        for row in whole_set(table.rows).unique(["dataset", "system"], keep="first", maintain_order=True).to_dicts()
    }
    compared: dict[tuple[str, str, str, str], dict[str, Row]] = {}
    for line in table.comparisons.filter(pl.col("question").is_in(QUESTIONS)).iter_rows(named=True):
        key = line["question"], line["dataset"], line["system"], line["against_system"] or line["system"] + SHUFFLED
        compared.setdefault(key, {})[line["metric"]] = line

    def answer(question: str, dataset: str, model: str, other: str) -> Answer:
        row, lines = rows[dataset, model], compared[question, dataset, model, other]
        gain = lines.pop(GAIN, None) if question == IMAGE else None
        given = _answering(lines, plan.metrics)
        sides = (row, rows[dataset, other]) if question == CHANGE else (row,)
        return Answer(
            question,
            row["name"],
            {CONSTANT: "a constant report", IMAGE: "itself with shuffled images"}.get(question) or called.of(other),
            (dataset, model, other),
            seeds=min(side["seeds"] for side in sides),
            differences=[_difference(line, formatter) for line in given if not line["rewarded"]],
            gain=_difference(gain, formatter) if gain else None,
            rewarded=[_difference(line, formatter) for line in given if line["rewarded"]],
            differs_in=(row["differs_in"] or "") if question == CHANGE else "",
            confounded=question == CHANGE and NOT_ALONE in (row["note"] or ""),
            few_patients=row["patients"] < FEW_PATIENTS,
            stand_in="" if row["labeller"] == LabellerSettings().name else row["labeller"],
            condition=readable(row["condition"]) if row.get("condition") else "",
        )

    answers = [each for key in compared if (each := answer(*key)).deciding or each.rewarded]
    models, metrics = [row for row in rows.values() if is_model(row["system"])], plan.metrics or HEADLINE_METRICS
    outscored = {
        key: f"{row['name']}, which learns nothing, scores better {'; and '.join(found)}."
        for key, row in rows.items()
        if not (is_trained(row["system"]) or is_constant(row["system"]))
        and (found := list(_outscored(row, models, filled(table.rows, metrics), formatter)))
    }
    named = {(row["dataset"], row["system"]): row["name"] for row in models}
    return TableAnswers(plan.name, plan.title, answers, named, outscored)


def _missing(question: str, table: TableAnswers, answered: Sequence[Answer]) -> Iterator[str]:
    if question == CHANGE:
        if not answered and table.models:
            yield (
                f"No model of the table {table.name} is tested against another. Give it two models as `rows`, and "
                "name one under `against`."
            )
        return
    done = {each.key[:2] for each in answered}
    left = {key: name for key, name in table.models.items() if key not in done}
    if question == IMAGE:  # outside predictions cannot be written again
        left = {key: name for key, name in left.items() if not key[1].startswith("outside-")}
    if left:
        row = "constant" if question == CONSTANT else next(iter(left))[1].partition(".from-")[0] + SHUFFLED
        yield (
            f"{question} Not tested in the table {table.name}: {'; '.join(left.values())}. Add the row `{row}` beside "
            f"{'them' if question == CONSTANT and len(left) > 1 else next(iter(left.values()))} under `tables:`."
        )


def summaries(tables: Sequence[TableAnswers]) -> Iterator[Summary]:
    """Each question's answers. A comparison that several tables make is taken from the first with both its rows."""
    for question in QUESTIONS:
        first: dict[tuple[str, ...], Answer] = {}
        for answer in (each for table in tables for each in table.answers if each.question == question):
            key = answer.key[0], *sorted(answer.key[1:])
            if key not in first or (answer.differences and not first[key].differences):
                first[key] = answer
        answers = list(first.values())
        yield Summary(question, answers, [text for table in tables for text in _missing(question, table, answers)])
