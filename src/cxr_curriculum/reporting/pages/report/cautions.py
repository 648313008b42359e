"""What a reader must know before trusting the page's numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from cxr_curriculum.curriculum.pacing import SHORT_SHARE
from cxr_curriculum.evaluation.uncertainty import TOO_FEW
from cxr_curriculum.reporting.pages.report.answers import TableAnswers
from cxr_curriculum.reporting.pages.report.names import Names
from cxr_curriculum.reporting.pages.report.plan import ReportPlan, RunFiles
from cxr_curriculum.reporting.tables.collapse import COLLAPSED, OFF_LENGTH, SHRUNK
from cxr_curriculum.reporting.tables.layout import filled, whole_set
from cxr_curriculum.reporting.tables.measured import ONE_SEED
from cxr_curriculum.reporting.tables.pairs import CHANGE
from cxr_curriculum.reporting.tables.training_facts import NOT_ALONE, UNSEEN
from cxr_curriculum.storage import read_json, read_table

STARVED_BELOW = 0.2  # of an even share of the steps

_DEMO = "The images are drawn phantoms and the reports are invented. These numbers say nothing about real X-rays."
_STAND_INS = {
    "labeller": "Labels and F1 come from the labeller “{}”, not CheXbert, so F1 is not comparable with published F1.",
    "encoder": "The image encoder is {}. CMCL's is a ResNet-50 fine-tuned on CheXpert.",
    "model": "Some rows are of {}.",
}


@dataclass(frozen=True)
class Caution:
    title: str
    text: str
    cases: Sequence[str] = ()


def _noted(tables: Mapping[str, pl.DataFrame], note: str, column: str = "note") -> Iterator[str]:
    for name, table in tables.items():
        if filled(table, [column]):
            noted = whole_set(table).filter(pl.col(column).str.contains(note, literal=True))
            if settings := noted["setting"].unique(maintain_order=True).to_list():
                yield f"{name}: {'; '.join(settings)}"


def _unbeaten(answered: Sequence[TableAnswers]) -> Iterator[str]:
    for table in answered:
        for answer in (each for each in table.answers if each.question != CHANGE and each.deciding):
            first = answer.deciding[0]
            if first.size >= 0 if first.falls else first.size <= 0:
                yield f"{first.metric} of {answer.model} is {first.size:+.3f} against {answer.other}"


def _starved(runs: Sequence[RunFiles], called: Names) -> Iterator[str]:
    for run in runs:
        path = run.folder / "trace.parquet"
        if run.duration is None or not path.is_file():
            continue
        # A curriculum that was never chosen shows only in the perplexities, which the dynamic route alone logs.
        columns = pl.scan_parquet(path, glob=False).collect_schema().names()
        names = [column.removeprefix("perplexity_") for column in columns if column.startswith("perplexity_")]
        if not names:
            continue
        chosen = read_table(path, ["curriculum"])["curriculum"]
        steps = {name: int((chosen == name).sum()) for name in names}
        if few := [f"{name} got {n:,}" for name, n in steps.items() if n < STARVED_BELOW * len(chosen) / len(names)]:
            yield f"{called.of(run.system)}, seed {run.seed}: {', '.join(few)} of {len(chosen):,} steps"


def _short(runs: Sequence[RunFiles]) -> Iterator[str]:
    for duration, run in {run.duration: run for run in runs}.items():
        if duration and duration.is_file():
            length, steps = read_json(duration)["steps"], read_json(run.folder / "provenance.json")["steps"]
            if (share := length / steps) < SHORT_SHARE:
                yield f"{duration.parent.name}, seed {run.seed}: T is {length:,} of {steps:,} steps ({share:.1%})"


def cautions(
    plan: ReportPlan,
    tables: Mapping[str, pl.DataFrame],
    runs: Sequence[RunFiles],
    answered: Sequence[TableAnswers] = (),
    names: Names | None = None,
) -> list[Caution]:
    """The page's warnings, from the tables' rows and from the finished runs."""
    measured = [
        Caution(
            "Collapsed output",
            "These rows write very few distinct reports, which can score well without reading any image.",
            list(_noted(tables, COLLAPSED)),
        ),
        Caution("Collapsed length", f"The {OFF_LENGTH}.", list(_noted(tables, OFF_LENGTH))),
        Caution(
            "Collapse under rewards",
            "A seed of these rows has under half the variety or the length of its baseline, as when a model has "
            "found one report that pleases its reward.",
            list(_noted(tables, SHRUNK)),
        ),
        Caution(
            "Rewarded scores",
            "These rows were trained to raise the scores marked †, and may have learnt to cheat them. The answers "
            "rest on the other scores.",
            list(_noted(tables, "", "rewarded_on")),
        ),
        Caution("Few patients", f"{TOO_FEW.capitalize()}.", list(_noted(tables, TOO_FEW))),
        Caution(
            "More than the curriculum differs",
            f"These rows differ from their baselines in other settings too, so {NOT_ALONE}.",
            list(_noted(tables, NOT_ALONE)),
        ),
        Caution(
            "Unseen training examples",
            "A run of these rows ended before it had drawn all its training examples. The table gives the share.",
            list(_noted(tables, UNSEEN)),
        ),
        Caution(
            "A control is not beaten",
            "A system that does not see the study's images scores at least as well as the trained model.",
            list(dict.fromkeys(_unbeaten(answered))),
        ),
        Caution(
            "Starved curriculum",
            "The dynamic route trains on the batch with the highest perplexity, so it can pass over a curriculum "
            f"whose first pool is easy. These got under {STARVED_BELOW:.0%} of an even share of the steps.",
            list(_starved(runs, names or Names([]))),
        ),
        Caution(
            "Very short curriculum",
            f"A curriculum that lasts under {SHORT_SHARE:.0%} of training can hardly have an effect. "
            "The setting curriculum.duration fixes its length T by hand.",
            list(_short(runs)),
        ),
    ]
    found = [caution for caution in measured if caution.cases]
    if plan.origin.demo:
        found.insert(0, Caution("Demo data", _DEMO))
    found += [Caution(f"Stand-in {part}", _STAND_INS[part].format(what)) for part, what in plan.stand_ins.items()]
    if len({run.seed for run in runs}) == 1:
        found.append(Caution("One seed", f"O{ONE_SEED[1:]}."))
    return found
