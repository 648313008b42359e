"""A table's measured rows, from scores files."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.details import without_idle_counts
from cxr_curriculum.evaluation.report_counts import UNMARKED
from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.evaluation.tally import (
    distinct_share,
    foreign_note,
    is_collapsed,
    labelled_count,
    observation_tally,
    support,
    tally,
    variants,
)
from cxr_curriculum.evaluation.uncertainty import TOO_FEW, Estimate, estimates, holm
from cxr_curriculum.reporting.tables.columns import DESCRIPTIVE, MEASURED, METRICS, in_order
from cxr_curriculum.reporting.tables.plan import DatasetPlan, RowPlan, TablePlan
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
Record = dict[str, Any]

DEMO = "generated demo data: these numbers say nothing about real X-rays"
STAND_IN = "F1 comes from the rule labeller, a stand-in that is not comparable with published F1"
UNMEASURED = Estimate(np.array([np.nan]), np.array([np.nan]), patients=0)
COLLAPSED = "collapsed output"
ONE_SEED = "one seed cannot tell a method from luck, so it gets no test. Add seeds with --config seeds=0,1,2"
ONE_FILE = "one file cannot tell a method from luck, so it gets no test. List one for each seed under its key file"
NO_METEOR = {"meteor": "no METEOR, as Java was missing", "meteor_nltk": "no NLTK METEOR, as WordNet was missing"}


def is_trained(system: str) -> bool:
    """Whether a system's scores vary with a training's seed. All do but the controls, which the bootstrap covers."""
    return not system.startswith("control-")


def _circumstances(
    plan: TablePlan, dataset: DatasetPlan, row: RowPlan, scores: pl.DataFrame, settings: ScoringSettings
) -> Record:
    shows_f1 = plan.by_observation or not plan.metrics or any(name.startswith("f1") for name in plan.metrics)
    notes = {
        DEMO: dataset.layout == "demo",
        STAND_IN: plan.labeller == "rules" and shows_f1,
        COLLAPSED: not row.system.startswith("control-constant-")
        and any(map(is_collapsed, scores.partition_by("seed"))),
    }
    if foreign := foreign_note(scores.partition_by("seed")[0]):
        notes[foreign] = shows_f1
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


def _metric(name: str, estimate: Estimate, baseline: Estimate) -> Record:
    return estimate.columns(name) | estimate.against(baseline).columns(name)


def _untested(row: RowPlan, estimate: Estimate, compared: bool) -> list[str]:
    """Notes that say why a row lacks intervals or tests."""
    advice = ONE_FILE if row.system.startswith("outside-") else ONE_SEED
    notes = {TOO_FEW: estimate.lacks_patients, advice: compared and estimate.lacks_seeds}
    return [note for note, applies in notes.items() if applies]


def _system_rows(plan: TablePlan, dataset: DatasetPlan, settings: ScoringSettings) -> list[Record]:
    scores = read_table(dataset.scores)
    tally_of = partial(tally, protocol=scores["protocol"][0], uncertain=settings.uncertain)
    own = {row.setting: scores.filter(system=row.system) for row in dataset.rows}
    planned, baselines = {row.setting: row for row in dataset.rows}, {row.baseline for row in dataset.rows}
    measured = {
        setting: estimates(rows, tally_of, settings.resamples, is_trained(planned[setting].system))
        for setting, rows in own.items()
    }
    scored = list(measured[dataset.rows[0].setting])
    described = [name for name in scored if name in DESCRIPTIVE or name.endswith(UNMARKED)]
    metrics = plan.metrics or [name for name in scored if name not in described]
    described = [name for name in described if name in DESCRIPTIVE or name.removesuffix(UNMARKED) in metrics]
    described = without_idle_counts(described, metrics)
    records = []
    for row in dataset.rows:
        record = _circumstances(plan, dataset, row, own[row.setting], settings)
        differing = differing_settings(row, planned[row.baseline]) if row.baseline else {}
        record["baseline"] = row.baseline
        record["differs_in"] = ", ".join(f"{key} ({values})" for key, values in differing.items()) or None
        record["note"] += [NOT_ALONE] if is_confounded(differing) else []
        ours, theirs = measured[row.setting], measured[row.baseline] if row.baseline else {}
        record["note"] += _untested(row, ours["length"], bool(row.baseline) or row.setting in baselines)
        for name in metrics:
            record |= _metric(name, ours.get(name, UNMEASURED), theirs.get(name, UNMEASURED))
        if "f1_abnormal_given" in metrics:
            record["n_given"] = labelled_count(own[row.setting]) or None
            if lacking := record["n"] - (record["n_given"] or record["n"]):
                record["note"] += [f"F1 given leaves out {lacking:,} of {record['n']:,} examples, which lack labels"]
        for name in described:
            record |= _mean_and_spread(name, ours[name])
        shares = np.array([distinct_share(run) for run in own[row.setting].partition_by("seed")])
        record |= _mean_and_spread("distinct", replace(UNMEASURED, by_seed=shares))
        record["note"] += [note for name, note in NO_METEOR.items() if name in ours and np.isnan(record.get(name, 0))]
        record["note"] += [f"{METRICS[name]} is {how}" for name, how in variants(scores).items() if name in metrics]
        records.append(record)
    return records


def _observation_rows(plan: TablePlan, dataset: DatasetPlan, settings: ScoringSettings) -> list[Record]:
    (row,) = dataset.rows
    scores = read_table(dataset.scores).filter(system=row.system)
    shared = _circumstances(plan, dataset, row, scores, settings)
    positives = support(scores.partition_by("seed")[0], settings.uncertain)
    tally_of = partial(observation_tally, uncertain=settings.uncertain)
    records: dict[str, Record] = {}
    for key, estimate in estimates(scores, tally_of, settings.resamples).items():
        observation, name = key.split("/")
        records.setdefault(observation, {**shared, "observation": observation, "support": positives.get(observation)})
        records[observation] |= estimate.columns(name) | {"note": shared["note"] + _untested(row, estimate, False)}
    return list(records.values())


def measured_rows(plan: TablePlan, settings: ScoringSettings) -> pl.DataFrame:
    """A table's rows, with each column of p-values corrected by Holm's method. What was not measured is null."""
    rows_of = _observation_rows if plan.by_observation else _system_rows
    records = [record for dataset in plan.datasets for record in rows_of(plan, dataset, settings)]
    if collapsed := dict.fromkeys(record["setting"] for record in records if COLLAPSED in record["note"]):
        log.warning(
            "%s: collapsed output in %s. Few distinct reports can score well without reading any image; "
            "see the column `distinct` and the controls.",
            plan.name,
            ", ".join(collapsed),
        )
    if unseen := {each["setting"]: each["unseen"] for each in records if (each["unseen"] or 0) >= NOTED_UNSEEN}:
        shares = ", ".join(f"{share:.0%} in {setting}" for setting, share in unseen.items())
        log.warning("%s: %s part of the training examples: %s.", plan.name, UNSEEN, shares)
    table = pl.DataFrame(
        [record | {"note": "; ".join(record["note"]) or None} for record in records], infer_schema_length=None
    )
    tests = [name for name in table.columns if name.endswith(("_p", "_p_patients", "_p_seeds"))]
    table = table.with_columns(pl.Series(name, holm(table[name].to_numpy())) for name in tests)
    return table.cast({pl.Null: pl.String}).fill_nan(None).select(in_order(table.columns, plan.metrics or METRICS))
