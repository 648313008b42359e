"""The files that a group of runs is scored from, and that a table is made from.

A group is a table's name, or any systems joined by `+`: scores/cnn_hlstm+cnn_hlstm-d3.parquet. A table with both
papers' models has a group for each protocol, scores/beyond.r2gen.parquet, and on a dataset under its `test_on` the
group is scores/<table>.from-<dataset>.parquet. One with `cut_references` has a further one, scores/<table>.cut.parquet.
"""

from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.evaluation.groups import Given, Group, References, Run
from cxr_curriculum.evaluation.metrics import chosen, scorers
from cxr_curriculum.evaluation.requirements import has_java, has_wordnet
from cxr_curriculum.evaluation.settings import ShortenedReferences
from cxr_curriculum.methods.interface import LARGE_LAYOUTS
from cxr_curriculum.plan.contrast import contrasts
from cxr_curriculum.plan.rewarded import rewarded_columns
from cxr_curriculum.plan.systems import Plan, plan_of
from cxr_curriculum.plan.tables import Row, table_rows, tables_of, transferred_rows
from cxr_curriculum.reporting.tables.pairs import pairs_of
from cxr_curriculum.reporting.tables.plan import DatasetPlan, RowPlan, TablePlan

MAIN_TABLES = ("table4", "controls")
CUT = ".cut"


def _r2gen_references(layout: str) -> ShortenedReferences:
    return ShortenedReferences(max_tokens=100, min_word_count=10) if layout in LARGE_LAYOUTS else ShortenedReferences()


def _table_groups(config: Config, table: str, dataset: str, transferred: bool) -> dict[str, list[Row]]:
    name = f"{table}.from-{config.dataset}" if transferred else table
    groups: dict[str, list[Row]] = {}
    for row in transferred_rows(config, table) if transferred else table_rows(config, table, dataset):
        groups.setdefault(f"{name}.{plan_of(config, dataset).system(row.system).protocol}", []).append(row)
    if tables_of(config)[table].cut_references and f"{name}.r2gen" in groups:
        groups[name + CUT] = [replace(row, baseline=None) for row in groups[f"{name}.r2gen"]]
    return groups if len(groups) > 1 else {name: groups.popitem()[1]}


def _systems(config: Config, group: str, dataset: str) -> list[str]:
    if "+" in group or (table := group.partition(".")[0]) not in tables_of(config):
        return group.split("+")
    if group not in (groups := _table_groups(config, table, dataset, ".from-" in group)):
        raise UserError(f"The scores of {table} are in {' and '.join(f'scores/{name}.parquet' for name in groups)}.")
    return [row.system for row in groups[group]]


@cache
@stop_on_mistake()
def score_group(config: Config, group: str, dataset: str) -> Group:
    work, table = config.work_folder(dataset), None if "+" in group else tables_of(config).get(group.partition(".")[0])
    names = _systems(config, group, dataset)
    systems = {name: plan_of(config, dataset).system(name) for name in names}
    protocols = {system.protocol: system for system in systems.values()}
    protocol: Any = "r2gen" if "r2gen" in protocols else next(iter(protocols))
    shortened = config.scoring.r2gen_references if protocol == "r2gen" else None
    if table and table.cut_references:
        own = shortened or _r2gen_references(config.datasets[dataset].layout)
        shortened = own if group.endswith(CUT) else None
    wanted = (table.metrics if table else ()) or config.scoring.metrics
    wanted = () if table and table.by_observation else wanted
    home = config.work_folder(config.dataset if ".from-" in group else dataset)
    return Group(
        protocol=protocol,
        meteor=not table
        or (not table.by_observation and (not table.metrics or any("meteor" in each for each in wanted))),
        runs=[
            Run(name, seed, system.family, work / "runs" / name / f"seed{seed}" / "predictions.parquet")
            for name, system in systems.items()
            for seed in system.seeds
        ],
        references={
            family: References(
                work / "examples" / family / "test.parquet", work / "labels" / f"references-{family}.parquet"
            )
            for family in (system.family for system in systems.values())
        },
        shortened=shortened,
        training=home / "examples" / "cmcl" / "train.parquet" if shortened else None,
        metrics=scorers(chosen(wanted, "scoring.metrics", config.extensions.metrics), config.scoring),
        given=Given(work.parent / "given_labels.parquet", work.parent / "catalogue" / "studies.parquet"),
    )


def scorers_found(group: Group, own_environment: bool = False) -> dict[str, bool]:
    """Part of the rule's param, so that installing Java or WordNet fills the empty column on the next run."""
    found = {"java": own_environment or has_java()}
    return (found | {"wordnet": has_wordnet()}) if group.protocol == "gitcxr" else found


def _row_plan(plan: Plan, row: Row, rows: list[Row], columns: dict[str, str]) -> RowPlan:
    system = plan.systems[row.system]
    files = {column: source for column, source in system.described.items() if isinstance(source, Path)}
    words = {column: source for column, source in system.described.items() if isinstance(source, str)}
    differing = next((contrasts(plan, row.system, each.system) for each in rows if each.setting == row.baseline), {})
    columns = row.columns | columns | words
    rewarded = rewarded_columns(
        {name for cell in system.cells for name in cell.rewarded}, plan.config.extensions.metrics
    )
    trained = system.training, [*system.traces]
    return RowPlan(row.setting, row.system, row.baseline, columns, files, differing, *trained, system.family, rewarded)


@cache
def _shared_pairs(config: Config, dataset: str, transferred: bool) -> dict[str, tuple[str, int]]:
    """For each comparison that several tables make: which of them sets its correction, and for how many tests.

    It is the one with the most, among the user's own if any makes it, or else among the main ones.
    """
    systems, makers = plan_of(config, dataset).systems, dict[str, list[tuple[str, int]]]()
    for name, table in tables_of(config).items():
        if transferred and dataset not in table.test_on:
            continue
        groups = _table_groups(config, name, dataset, transferred)
        for rows in (rows for group, rows in groups.items() if not group.endswith(CUT)):
            pairs = pairs_of([RowPlan(r.setting, r.system, r.baseline, family=systems[r.system].family) for r in rows])
            counts = Counter(pair.question for pair in pairs)
            for pair in pairs:
                makers.setdefault(pair.key, []).append((name, counts[pair.question]))
    return {
        key: max(tables, key=lambda table: (table[0] in config.tables, table[0] in MAIN_TABLES, table[1]))
        for key, tables in makers.items()
        if len(tables) > 1
    }


@cache
@stop_on_mistake()
def table_plan(config: Config, name: str, dataset: str) -> TablePlan:
    table = tables_of(config)[name]
    parts = [(each, False) for each in (config.compare_datasets if table.across_datasets else ()) or (dataset,)]
    if dataset == config.dataset:
        parts += [(each, True) for each in table.test_on if each != dataset]
    datasets = []
    for each, transferred in dict.fromkeys(parts):
        columns = {"trained_on": dataset if transferred else each} if table.test_on else {}
        for group, rows in _table_groups(config, name, each, transferred).items():
            scores = config.work_folder(each) / "scores" / f"{group}.parquet"
            planned = [_row_plan(plan_of(config, each), row, rows, columns) for row in rows]
            known = _shared_pairs(config, each, transferred)
            shared = {pair.key: known[pair.key] for pair in pairs_of(planned) if pair.key in known}
            attributes = config.work_folder(each).parent / "attributes.parquet" if table.by else None
            part = DatasetPlan(each, config.datasets[each].layout, scores, planned, shared, attributes)
            datasets.append(replace(part, shared={}, attributes=None, tested=False) if group.endswith(CUT) else part)
    return TablePlan(
        name=name,
        title=table.title or name,
        preset=config.preset,
        labeller=config.labeller.name,
        against_published=table.against_published,
        by_observation=table.by_observation,
        metrics=table.metrics,
        lower_is_better=tuple(name for name, own in config.extensions.metrics.items() if not own.higher_is_better),
        datasets=datasets,
        by=tuple(dict.fromkeys(table.by)),
        by_in_any_table=tuple(sorted({key for own in config.tables.values() for key in own.by})) if table.by else (),
    )
