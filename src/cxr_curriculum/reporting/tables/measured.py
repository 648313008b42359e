"""A table's measured rows, from scores files."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.details import without_idle_counts
from cxr_curriculum.evaluation.report_counts import UNMARKED
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.evaluation.tally import (
    distinct_share,
    foreign_note,
    labelled_count,
    macro_variant,
    observation_tally,
    support,
    tally,
    variants,
)
from cxr_curriculum.evaluation.uncertainty import TOO_FEW, Estimate, estimates
from cxr_curriculum.reporting.tables.collapse import COLLAPSED, collapse_notes
from cxr_curriculum.reporting.tables.columns import DESCRIPTIVE, MEASURED, METRICS, in_order
from cxr_curriculum.reporting.tables.layout import CellFormatter
from cxr_curriculum.reporting.tables.pairs import is_constant, is_model, is_trained
from cxr_curriculum.reporting.tables.plan import DatasetPlan, RowPlan, TablePlan
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.reporting.tables.subgroups import subgroup_rows
from cxr_curriculum.reporting.tables.tested import SCHEMA, UNMEASURED, Record, Tests
from cxr_curriculum.reporting.tables.training_facts import (
    NOT_ALONE,
    NOTED_UNSEEN,
    UNSEEN,
    differing_settings,
    is_confounded,
    training_columns,
)
from cxr_curriculum.storage import read_json, read_table

log = logging.getLogger(__name__)

DEMO = "generated demo data: these numbers say nothing about real X-rays"
STAND_IN = "F1 comes from the rule labeller, a stand-in that is not comparable with published F1"
ONE_SEED = "one seed cannot tell a method from luck, so it gets no test. Add seeds with --config seeds=0,1,2"
ONE_FILE = "one file cannot tell a method from luck, so it gets no test. List one for each seed under its key file"
NO_METEOR = {"meteor": "no METEOR, as Java was missing", "meteor_nltk": "no NLTK METEOR, as WordNet was missing"}


def _circumstances(
    plan: TablePlan, dataset: DatasetPlan, row: RowPlan, scores: pl.DataFrame, settings: ScoringSettings
) -> Record:
    shows_f1 = plan.by_observation or not plan.metrics or any(name.startswith("f1") for name in plan.metrics)
    notes = {
        DEMO: dataset.layout == "demo",
        STAND_IN: plan.labeller == "rules" and shows_f1,
    }
    if foreign := foreign_note(scores.partition_by("seed")[0]):
        notes[foreign] = shows_f1
    if "picked" in row.described_in:
        tried = len(read_json(row.described_in["picked"])["validation"])
        notes[f"tuned, as the best of {tried} settings on validation"] = True
    training = training_columns(row)
    if (unseen := training["unseen"] or 0) >= NOTED_UNSEEN:
        notes[f"{UNSEEN} {unseen:.0%} of the training examples"] = True
    return {
        "setting": row.setting,
        **row.columns,
        **{column: read_json(file)["description"] for column, file in row.described_in.items()},
        "source": MEASURED,
        "seeds": scores["seed"].n_unique(),
        **training,
        "n": scores["id"].n_unique(),
        "patients": scores["patient_id"].n_unique(),
        "dataset": dataset.name,
        "preset": plan.preset,
        "protocol": scores["protocol"][0],
        "labeller": plan.labeller,
        "uncertain": settings.uncertain,
        "note": [note for note, applies in notes.items() if applies],
        "system": row.system,
    }


def _mean_and_spread(name: str, estimate: Estimate) -> Record:
    return {column: value for column, value in estimate.columns(name).items() if column in (name, f"{name}_sd")}


def _rewarded_on(row: RowPlan, metrics: list[str]) -> Record:
    return {"rewarded_on": ", ".join(name for name in metrics if name.removesuffix(UNMARKED) in row.rewarded) or None}


def _absent(scores: pl.DataFrame, settings: ScoringSettings) -> list[str]:
    return [f"F1 macro is {how}" for how in macro_variant(scores.partition_by("seed")[0], settings.uncertain).values()]


def _untested(row: RowPlan, estimate: Estimate, compared: bool) -> list[str]:
    """Notes that say why a row lacks intervals or tests."""
    advice = ONE_FILE if row.system.startswith("outside-") else ONE_SEED
    notes = {TOO_FEW: estimate.lacks_patients, advice: compared and estimate.lacks_seeds}
    return [note for note, applies in notes.items() if applies]


def _against_baseline(row: RowPlan, tests: Tests, table: str) -> tuple[Record, list[str]]:
    """The columns and notes that say what a row is tested against."""
    if (pair := tests.pair_of(row)) is None:
        return {"baseline": None, "differs_in": None}, []
    differing = differing_settings(row, next(each for each in tests.part.rows if each.setting == row.baseline))
    notes = [NOT_ALONE] if is_confounded(differing) else []
    home, count = tests.part.shared.get(pair.key, (table, 0))
    if home != table and count != sum(each.question == pair.question for each in tests.pairs.values()):
        notes.append(f"the p-values are those of the table {home}, which corrects them for {count} tests")
    differs_in = ", ".join(f"{key} ({values})" for key, values in differing.items()) or None
    return {"baseline": row.baseline, "differs_in": differs_in}, notes


def _system_rows(plan: TablePlan, dataset: DatasetPlan, settings: ScoringSettings) -> tuple[list[Record], list[Record]]:
    """The rows, and their comparisons."""
    scores = read_table(dataset.scores)
    tally_of = partial(tally, protocol=scores["protocol"][0], uncertain=settings.uncertain)
    own = {row.setting: scores.filter(system=row.system) for row in dataset.rows}
    measured = {
        row.setting: estimates(own[row.setting], tally_of, settings.resamples, is_trained(row.system))
        for row in dataset.rows
    }
    scored = list(measured[dataset.rows[0].setting])
    described = [name for name in scored if name in DESCRIPTIVE or name.endswith(UNMARKED)]
    metrics = list(plan.metrics) or [name for name in scored if name not in described]
    described = [name for name in described if name in DESCRIPTIVE or name.removesuffix(UNMARKED) in metrics]
    described = without_idle_counts(described, metrics)
    tests = Tests(dataset, measured, metrics)
    compared = {side.system for pair in tests.pairs.values() for side in (pair.row, pair.other)}
    models = {row.setting: own[row.setting] for row in dataset.rows if is_model(row.system)}
    records, shared = [], {}
    for row in dataset.rows:
        ours, reports = measured[row.setting], own[row.setting]
        against, notes = _against_baseline(row, tests, plan.name)
        circumstances = _circumstances(plan, dataset, row, reports, settings)
        shared[row.setting] = circumstances | against | _rewarded_on(row, [*metrics, *described, "distinct"])
        record = shared[row.setting] | tests.columns(row)
        if not is_constant(row.system):
            held_to = models.get(row.baseline or "") if row.rewarded and is_model(row.system) else None
            notes += collapse_notes(reports, held_to)
        notes += _untested(row, ours["length"], row.system in compared)
        notes += _absent(reports, settings) if "f1_macro" in metrics else []
        if "f1_abnormal_given" in metrics:
            record["n_given"] = labelled_count(reports) or None
            if lacking := record["n"] - (record["n_given"] or record["n"]):
                notes += [f"F1 given leaves out {lacking:,} of {record['n']:,} examples, which lack labels"]
        for name in described:
            record |= _mean_and_spread(name, ours[name])
        shares = np.array([distinct_share(run) for run in reports.partition_by("seed")])
        record |= _mean_and_spread("distinct", replace(UNMEASURED, by_seed=shares))
        notes += [note for name, note in NO_METEOR.items() if name in ours and np.isnan(record.get(name, 0))]
        notes += [f"{METRICS[name]} is {how}" for name, how in variants(scores).items() if name in metrics]
        records.append(record | {"note": record["note"] + notes})
    for group in (
        subgroup_rows(plan, dataset, scores, tally_of, settings.resamples, metrics)
        if plan.by and dataset.tested
        else ()
    ):
        record = shared[group["setting"]] | group
        records.append(record | {"note": record["note"] + ([TOO_FEW] if group["small"] else [])})
    return records, list(tests.comparisons(CellFormatter(plan.lower_is_better)))


def _observation_rows(plan: TablePlan, dataset: DatasetPlan, settings: ScoringSettings) -> list[Record]:
    (row,) = dataset.rows
    scores = read_table(dataset.scores).filter(system=row.system)
    shared = _circumstances(plan, dataset, row, scores, settings) | _rewarded_on(row, ["precision", "recall", "f1"])
    shared["note"] += ([] if is_constant(row.system) else collapse_notes(scores)) + _absent(scores, settings)
    positives = support(scores.partition_by("seed")[0], settings.uncertain)
    tally_of = partial(observation_tally, uncertain=settings.uncertain)
    records: dict[str, Record] = {}
    for key, estimate in estimates(scores, tally_of, settings.resamples).items():
        observation, name = key.split("/")
        records.setdefault(observation, {**shared, "observation": observation, "support": positives.get(observation)})
        records[observation] |= estimate.columns(name) | {"note": shared["note"] + _untested(row, estimate, False)}
    return list(records.values())


def _warn(table: str, records: list[Record]) -> None:
    if collapsed := dict.fromkeys(record["setting"] for record in records if COLLAPSED in record["note"]):
        log.warning(
            "%s: collapsed output in %s. Few distinct reports can score well without reading any image; "
            "see the column `distinct` and the controls.",
            table,
            ", ".join(collapsed),
        )
    if unseen := {each["setting"]: each["unseen"] for each in records if (each["unseen"] or 0) >= NOTED_UNSEEN}:
        shares = ", ".join(f"{share:.0%} in {setting}" for setting, share in unseen.items())
        log.warning("%s: %s part of the training examples: %s.", table, UNSEEN, shares)


def measured_table(plan: TablePlan, settings: ScoringSettings) -> StoredTable:
    """A table's rows and comparisons. What was not measured is null."""
    parts = [
        (_observation_rows(plan, dataset, settings), [])
        if plan.by_observation
        else _system_rows(plan, dataset, settings)
        for dataset in plan.datasets
    ]
    records = [record for rows, _ in parts for record in rows]
    _warn(plan.name, records)
    table = pl.DataFrame(
        [record | {"note": "; ".join(record["note"]) or None} for record in records], infer_schema_length=None
    )
    table = table.cast({pl.Null: pl.String}).fill_nan(None).select(in_order(table.columns, plan.metrics or METRICS))
    return StoredTable(plan, table, pl.DataFrame([line for _, lines in parts for line in lines], SCHEMA).fill_nan(None))
