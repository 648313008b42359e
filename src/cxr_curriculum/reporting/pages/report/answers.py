"""Three questions that a table can answer: did the change help, is a constant report beaten, is the image read?"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.metrics import METRICS
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.evaluation.tally import tally
from cxr_curriculum.evaluation.uncertainty import LEVEL, TOO_FEW, Estimate, estimates, holm
from cxr_curriculum.reporting.tables.columns import MEASURED
from cxr_curriculum.reporting.tables.layout import CellFormatter, filled, p_value
from cxr_curriculum.reporting.tables.measured import is_trained
from cxr_curriculum.reporting.tables.paper_layout import readable_names
from cxr_curriculum.reporting.tables.plan import DatasetPlan, TablePlan
from cxr_curriculum.reporting.tables.training_facts import NOT_ALONE
from cxr_curriculum.runtime.migrations.tables import has_outdated_test
from cxr_curriculum.storage import read_table

Row = dict[str, Any]
CHANGE, CONSTANT, IMAGE = QUESTIONS = (
    "Did the change help?",
    "Does the model beat a constant report?",
    "Does the model read the image?",
)
HEADLINE_METRICS = ("bleu4", "rouge_l", "f1_abnormal")
SHUFFLED, GAIN = ".shuffled", "image_gain"
_PARTS = ("diff", "diff_low", "diff_high", "p")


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

    @property
    def direction(self) -> int:
        """1 is measurably better, and -1 measurably worse."""
        return 0 if not (self.p < LEVEL and self.size) else 1 if (self.size < 0) == self.falls else -1

    def __str__(self) -> str:
        if np.isnan(self.p):
            return f"{self.metric} {self.size:+z.3f}"
        return f"{self.metric} {self.size:+z.3f} ({self.low:+z.3f} to {self.high:+z.3f}, {p_value(self.p, named=True)})"


@dataclass(frozen=True)
class Answer:
    question: str
    model: str
    other: str
    key: tuple[str, str, str]  # the dataset and both systems: other tables may have other names for them
    seeds: int  # the fewest of a trained side
    differences: list[Difference]
    gain: Difference | None = None  # the image gain against 0. Where there is one, it decides the outcome
    differs_in: str = ""  # the settings
    confounded: bool = False  # both the curriculum and something else differ
    few_patients: bool = False

    @property
    def deciding(self) -> list[Difference]:
        return [self.gain] if self.gain else self.differences

    @property
    def is_tested(self) -> bool:
        return not np.isnan([each.p for each in self.deciding]).all()

    def with_direction(self, direction: int) -> list[Difference]:
        return [each for each in self.differences if each.direction == direction]

    @property
    def outcome(self) -> str:
        """Better, worse, mixed or same. Any metric can decide, so p is corrected for their number (Bonferroni)."""
        sure = {each.direction for each in self.deciding if each.p * len(self.deciding) < LEVEL}
        better, worse = 1 in sure, -1 in sure
        return "mixed" if better and worse else "better" if better else "worse" if worse else "same"

    @property
    def verdict(self) -> str:
        if not self.is_tested:
            lack = "One seed cannot tell" if self.seeds == 1 else "Not tested: build this table again"
            return "Too few patients to tell" if self.few_patients else lack
        if self.outcome == "same":
            doubtful = any(each.direction for each in self.deciding)
            return "Unsure: among several metrics, chance can do as much" if doubtful else "No measurable difference"
        if self.confounded:
            return f"{self.outcome.capitalize()}, but {NOT_ALONE}"
        findings = [each.direction for each in self.differences if each.of_findings]
        if self.outcome == "better" and findings and not any(findings):
            return f"Yes in its {'wording' if self.with_direction(1) else 'loss'}, but not in its findings"
        if self.outcome == "better" and not self.differences:
            return "Yes in its loss; its reports were not tested"
        return {"better": "Yes", "worse": "No, it is worse", "mixed": "Mixed"}[self.outcome]

    @property
    def sentences(self) -> str:
        phrases = {1: "is better in", -1: "is worse in", 0: "is not measurably different in"}
        phrases = phrases if self.is_tested else {0: "differs in these runs by"}
        found = {phrase: ", ".join(map(str, self.with_direction(way))) for way, phrase in phrases.items()}
        parts = [f"{phrase} {listed}" for phrase, listed in found.items() if listed]
        said = [f"{self.model}: {self.gain}, in nats a report."] if self.gain else []
        said += [f"Against {self.other}, {self.model} {'; '.join(parts)}."] if parts else []
        said += [f"What differs: {self.differs_in}."] if self.differs_in else []
        said += ["To judge the curriculum, test it against the same settings without it."] if self.confounded else []
        return " ".join(said)


@dataclass(frozen=True)
class TableAnswers:
    name: str
    title: str
    metrics: list[str]
    answers: list[Answer]
    models: dict[tuple[str, str], str]  # the trained rows' names, by dataset and system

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
        models: dict[str, list[str]] = {}
        for verdict, model in dict.fromkeys((answer.verdict, answer.model) for answer in self.answers):
            models.setdefault(verdict, []).append(model)
        return models


def is_model(system: str) -> bool:
    return is_trained(system) and not system.endswith(SHUFFLED)


def _differences(columns: Row, metrics: Sequence[str], formatter: CellFormatter) -> list[Difference]:
    found = []
    for name in metrics:
        size, low, high, p = (float(columns.get(f"{name}_{part}") or "nan") for part in _PARTS)
        if has_outdated_test(columns, name):
            low = high = p = np.nan
        if not np.isnan(size):
            labelled = name in METRICS and METRICS[name].labelled
            found.append(Difference(formatter.heading(name), formatter.falls(name), size, low, high, p, labelled))
    return found


def _tested(model: Mapping[str, Estimate], control: Mapping[str, Estimate], metrics: Sequence[str]) -> Row:
    shared = (name for name in metrics if name in model and name in control)
    return {key: value for name in shared for key, value in model[name].against(control[name]).columns(name).items()}


def _gain_tested(model: Mapping[str, Estimate]) -> Row:
    """Test a model's image gain against 0, which is that of a model that ignores the image."""
    if GAIN not in model or np.isnan(model[GAIN].mean):
        return {}
    return _tested(model, {GAIN: Estimate(np.zeros(1), np.zeros(1), model[GAIN].patients, trained=False)}, [GAIN])


def _against_controls(
    part: DatasetPlan, metrics: Sequence[str], scoring: ScoringSettings
) -> Iterator[tuple[str, str, str, Row]]:
    """Test each model against the controls, correcting for the number of models.

    This starts from the scores, since the table may test these rows against other baselines.
    """
    scores = read_table(part.scores)
    tally_of = partial(tally, protocol=scores["protocol"][0], uncertain=scoring.uncertain)
    own = {key[0]: rows for key, rows in scores.partition_by("system", as_dict=True).items()}
    measured = cache(lambda system: estimates(own[system], tally_of, scoring.resamples, is_trained(system)))

    def same_studies(model: str, control: str) -> bool:
        first, second = (own[each].unique("id", maintain_order=True) for each in (model, control))
        return first.select("id", "reference_length").equals(second.select("id", "reference_length"))

    models, constants = list(filter(is_model, own)), [each for each in own if each.startswith("control-constant-")]

    def tested(question: str, model: str, control: str) -> Row:
        columns = _tested(measured(model), measured(control), metrics) if control in own else {}
        return columns | (_gain_tested(measured(model)) if question == IMAGE else {})

    gaining = {model for model in models if GAIN in scores.columns and own[model][GAIN].null_count() == 0}
    pairs = {
        CONSTANT: [(model, control) for model in models for control in constants if same_studies(model, control)],
        IMAGE: [(model, model + SHUFFLED) for model in models if model + SHUFFLED in own or model in gaining],
    }
    for question, compared in pairs.items():
        tests = pl.DataFrame([tested(question, *pair) for pair in compared], infer_schema_length=None)
        p_values = [name for name in tests.columns if name.endswith("_p")]
        tests = tests.with_columns(pl.Series(name, holm(tests[name].to_numpy())) for name in p_values)
        for (model, control), columns in zip(compared, tests.cast(pl.String).rows(named=True), strict=False):
            yield question, model, control, columns


def answers_of(plan: TablePlan, table: pl.DataFrame, scoring: ScoringSettings) -> TableAnswers:
    """What one table answers. `table` is its CSV file, read as text."""
    table, formatter = table.filter(source=MEASURED), CellFormatter(plan.lower_is_better)
    metrics = filled(table, plan.metrics or HEADLINE_METRICS)
    names, several = readable_names(table["setting"]), table["dataset"].n_unique() > 1
    rows = {(row["dataset"], row["system"]): row for row in table.rows(named=True)}
    systems = {(dataset, row["setting"]): system for (dataset, system), row in rows.items()}

    def name_of(row: Row) -> str:
        name = names[row["setting"]]
        if len(row["setting"]) == 1 and row.get("route") and row.get("difficulties"):  # a letter alone says nothing
            name += f" {row['difficulties']}, {row['route']}".removesuffix(", single")
        return f"{name} on {row['dataset']}" if several else name

    def answer(question: str, dataset: str, model: str, other: str, columns: Row) -> Answer:
        row, called = rows[dataset, model], {CONSTANT: "a constant report", IMAGE: "itself with shuffled images"}
        against = called.get(question) or names[rows[dataset, other]["setting"]]
        gains = _differences(columns, [GAIN] if question == IMAGE else [], formatter)
        differences = _differences(columns, [name for name in metrics if name != GAIN or not gains], formatter)
        sides = (row, rows[dataset, other]) if question == CHANGE else (row,)
        seeds, note = min(int(side["seeds"]) for side in sides), row["note"] or ""
        return Answer(
            question,
            name_of(row),
            against,
            (dataset, model, other),
            seeds,
            differences,
            gain=next(iter(gains), None),
            differs_in=columns.get("differs_in") or "",
            confounded=question == CHANGE and NOT_ALONE in note,
            few_patients=TOO_FEW in note,
        )

    found = [
        answer(CHANGE, dataset, system, baseline, row)
        for (dataset, system), row in rows.items()
        if (baseline := systems.get((dataset, row["baseline"]))) and is_model(system) and is_model(baseline)
    ]
    found += [
        answer(question, part.name, model, control, columns)
        for part in plan.datasets
        if part.scores.is_file()  # a table that was only found may have outlived them
        for question, model, control, columns in _against_controls(part, metrics, scoring)
        if (part.name, model) in rows and (question == IMAGE or (part.name, control) in rows)
    ]
    found = [each for each in found if each.differences or each.gain]
    found.sort(key=lambda each: QUESTIONS.index(each.question))
    models = {key: name_of(row) for key, row in rows.items() if is_model(key[1])}
    return TableAnswers(plan.name, plan.title, metrics, found, models)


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
            f"Not tested in the table {table.name}: {'; '.join(left.values())}. Add the row `{row}` beside "
            f"{'them' if question == CONSTANT and len(left) > 1 else next(iter(left.values()))} under `tables:`."
        )


def summaries(tables: Sequence[TableAnswers]) -> Iterator[Summary]:
    """Each question's answers. A comparison that several tables make is taken from the first with both its rows."""
    named = {(name, key) for table in tables for key, name in table.models.items()}
    uses = Counter(name for name, _ in named)
    for question in QUESTIONS:
        first: dict[tuple[str, str, str], Answer] = {}
        for table in tables:
            for answer in (each for each in table.answers if each.question == question):
                # Several tables may each have a row `baseline`.
                names = answer.model, answer.other
                model, other = (f"{name} [{table.name}]" if uses[name] > 1 else name for name in names)
                if answer.key not in first or (answer.differences and not first[answer.key].differences):
                    first[answer.key] = replace(answer, model=model, other=other)
        answers = list(first.values())
        missing = [text for table in tables for text in _missing(question, table, answers)]
        yield Summary(question, answers, missing)
