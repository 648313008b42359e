"""Tables as data: which systems make the rows of each, and which row each is tested against."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.config.sections import RowSettings, TableSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.metrics import chosen, scorers
from cxr_curriculum.plan.conditions import ConditionRow, with_condition_rows
from cxr_curriculum.plan.experiments import (
    BASELINE_MODEL,
    CONTROLS,
    DIFFICULTIES,
    Experiment,
    check_names,
    experiments_of,
    with_cmcl,
)
from cxr_curriculum.plan.shipped import given_tables, shipped
from cxr_curriculum.plan.systems import Plan, plan_of
from cxr_curriculum.reporting.tables.plan import no_such_column
from cxr_curriculum.storage import read_table


@dataclass(frozen=True)
class Row:
    """A measured row of a table. Its predictions are runs/<system>/seed<k>/predictions.parquet."""

    setting: str
    system: str
    baseline: str | None = None  # the `setting` of the row that this one is tested against
    columns: dict[str, str] = field(default_factory=dict)


@cache
def tables_of(config: Config) -> dict[str, TableSettings]:
    """The papers', with a user's own models in Table 1 and own scores in Table 4, then the user's tables."""
    check_names(list(config.tables), [*shipped("tables", config), "table3", "gitcxr_examples"], "tables")
    written = experiments_of(config).written
    tables = {name: with_condition_rows(table, written) for name, table in given_tables(config).items()}
    own = config.extensions
    scores = [RowSettings(name=name, system=f"{BASELINE_MODEL}-{name}") for name in own.difficulties]
    models = []
    for model in own.models:
        models += [RowSettings(system=model), RowSettings(name=f"{model}+cmcl", system=with_cmcl(model), against=model)]
    for name, rows in (("table1", models), ("table4", scores)):
        tables[name] = tables[name].model_copy(update={"rows": (*tables[name].rows, *rows)})
    for name in config.tables:
        if "." in name:
            raise UserError(f"`tables`: `{name}` is no safe file name. Use `{name.replace('.', '_')}`.")
    return tables | {name: _tested_on_mixtures(config, tables[name]) for name in config.tables}


def _tested_on_mixtures(config: Config, table: TableSettings) -> TableSettings:
    """Unless it has its own `test_on`, a table is tested on every dataset that one of its rows trains on."""
    if table.by_observation or "test_on" in table.model_fields_set:
        return table
    experiments, names = experiments_of(config), [row.system.removesuffix(".shuffled") for row in table.rows]
    rows = [experiments[name] for name in names if name in experiments]
    rows += [cell for name in names if name in experiments.grids for cell in experiments.grids[name].cells]
    mixed = {name for row in rows for name in row.data.shares(config.dataset)} - {config.dataset}
    return table.model_copy(update={"test_on": tuple(sorted(mixed))})


def _columns_of(experiment: Experiment) -> dict[str, str]:
    scores, route = experiment.curriculum.scores, experiment.curriculum.chosen_route
    reverse = experiment.curriculum.reverse
    is_cmcl = (scores, route, reverse) == (DIFFICULTIES, "dynamic", False)
    others = ", ".join(filter(None, ["+".join(scores), route, "reversed" if reverse else ""]))
    return {
        "model": experiment.model,
        "curriculum": "cmcl" if is_cmcl else others or "none",
        "difficulties": "+".join(scores) or "none",
        "route": route or "none",
    }


def _rows_of(plan: Plan, table: TableSettings, given: RowSettings, key: str) -> list[Row]:
    """One entry of a table's `rows`, which for a grid without `pick` is a row for each cell."""
    name, base = given.name or given.system, given.system.removesuffix(".shuffled")
    grid, outside = plan.experiments.grids.get(base), plan.config.extensions.predictions
    is_own = key.removeprefix("tables.") in plan.config.tables
    if given.system in outside and given.system in plan.experiments.giving_way and is_own:
        return [Row(name, f"outside-{given.system}", given.against)]
    if grid and not grid.picks:
        mark = given.system.removeprefix(base)
        before, after = (given.name, "") if given.name else (base, mark)
        parts = [(before + cell.name.removeprefix(base) + after, cell.name + mark) for cell in grid.cells]
    elif given.system in plan.systems and not given.system.startswith("outside-"):
        parts = [(name, given.system)]
    elif given.system in CONTROLS:
        return [Row(name, given.system, given.against)]
    elif (source := given.system.removeprefix("outside-")) in outside:
        return [Row(name, f"outside-{source}", given.against)]
    else:
        known = [*plan.experiments.names, *CONTROLS, *outside, *(f"{each}.shuffled" for each in plan.experiments.names)]
        raise UserError(f"`{key}.rows`: `{given.system}` is no experiment or control. {nearest(given.system, known)}")
    rows = []
    for setting, system in parts:
        experiment = plan.systems[system].experiment
        said = {column: _columns_of(experiment)[column] for column in table.columns} if experiment else {}
        cell = experiment.cell if experiment else {}
        if grid and grid.picks:  # which cell it is, only the column `picked` can say
            varies = {column for column in said if len({_columns_of(each)[column] for each in grid.cells}) > 1}
            said, cell = said | dict.fromkeys(varies, "as picked"), {}
        rows.append(Row(setting, system, given.against, said | {f"grid.{key}": value for key, value in cell.items()}))
    return rows


def _baseline(plan: Plan, rows: list[Row], row: Row, against: str | None, key: str) -> str | None:
    if (wanted := row.baseline or against) is None:
        own = (other.setting for other in rows if f"{other.system}.shuffled" == row.system)
        return next(own, None)
    by_name = {other.system: other.setting for other in rows} | {other.setting: other.setting for other in rows}
    if wanted not in by_name:
        advice = "A grid needs `pick` to be one row." if wanted in plan.experiments.grids else "Add it to `rows`."
        raise UserError(
            f"`{key}.against`: `{wanted}` is no row of it. {advice} {nearest(wanted, [each.setting for each in rows])}"
        )
    return None if by_name[wanted] == row.setting else by_name[wanted]


def _with_test_set(plan: Plan, rows: list[Row], row: Row, key: str) -> Row:
    """A control or outside row is of its baseline's test set, or else of that of the table's first experiment."""
    if row.system not in CONTROLS and not row.system.startswith("outside-"):
        return row
    known = [other for other in rows if other.system in plan.systems and not other.system.startswith("outside-")]
    beside = next((other for other in known if other.setting == row.baseline), known[0] if known else None)
    family = plan.systems[beside.system if beside else BASELINE_MODEL].family
    if row.system in CONTROLS:
        # It learns from the `data` of the row that it is tested against.
        like = plan.systems[beside.system].experiment if beside and beside.setting == row.baseline else None
        return replace(row, system=f"control-{row.system}-{plan.control_name(like) if like else family}")
    name = row.system.removeprefix("outside-")
    if row.system in plan.systems and plan.systems[row.system].family != family:
        raise UserError(
            f"`extensions.predictions.{name}` is a row of `{key}` and of a table whose test set and references "
            "differ. Make one entry for each paper."
        )
    plan.add_outside(name, family)
    return row


def _added_outside(plan: Plan, name: str, rows: list[Row]) -> list[Row]:
    """Predictions that name this table, each against the first row with its test set."""
    added = []
    for source, given in plan.config.extensions.predictions.items():
        if name in given.tables and all(row.system != f"outside-{source}" for row in rows):
            trained = [row for row in rows if row.system in plan.systems]
            by_views = [row for row in trained if plan.systems[row.system].family.endswith(("-sv", "-mv"))]
            if trained[:1] == by_views[:1] or "views" in given.model_fields_set:
                trained = [row for row in by_views if plan.systems[row.system].family.endswith(given.views)] or (
                    [] if by_views else trained
                )
            if not trained:
                raise UserError(
                    f"`extensions.predictions.{source}`: no row of `{name}` has its `views`, {given.views}."
                )
            added.append(Row(f"outside-{source}", f"outside-{source}", trained[0].setting))
    return added


def table_rows(config: Config, name: str, dataset: str) -> list[Row]:
    """A table's rows. Outside predictions are of `config.dataset`'s test set, so other datasets lack them."""
    plan, table, key = plan_of(config, dataset), tables_of(config)[name], f"tables.{name}"
    rows = [
        replace(row, columns={"condition": given.condition} | row.columns) if isinstance(given, ConditionRow) else row
        for given in table.rows
        for row in _rows_of(plan, table, given, key)
    ]
    if repeated := [setting for setting, count in Counter(row.setting for row in rows).items() if count > 1]:
        raise UserError(f"`{key}.rows` has `{repeated[0]}` twice. List it once, or give one of them a `name`.")
    rows = [replace(row, baseline=_baseline(plan, rows, row, table.against, key)) for row in rows]
    rows = rows + _added_outside(plan, name, rows) if dataset == config.dataset else without_outside(rows)
    rows = [_with_test_set(plan, rows, row, key) for row in rows]
    families = {row.setting: plan.systems[row.system].family for row in rows}
    for row in rows:
        if row.baseline and families[row.setting] != families[row.baseline]:
            raise UserError(
                f"`{key}`: `{row.setting}` cannot be tested against `{row.baseline}`, since their test sets differ "
                f"({families[row.setting]} and {families[row.baseline]}). Give each a baseline with its own examples, "
                f"as in {{system: {row.system}, against: ...}}, or put them in two tables."
            )
    return rows


def without_outside(rows: list[Row]) -> list[Row]:
    gone = {row.setting for row in rows if row.system.startswith("outside-")}
    return [replace(row, baseline=None) if row.baseline in gone else row for row in rows if row.setting not in gone]


def transferred_rows(config: Config, name: str) -> list[Row]:
    """The table's rows as the datasets under its `test_on` name them."""
    rows = []
    for row in without_outside(table_rows(config, name, config.dataset)):
        trained = row.system.removesuffix(".shuffled")
        rows.append(replace(row, system=f"{trained}.from-{config.dataset}{row.system.removeprefix(trained)}"))
    return rows


def _check_groups(config: Config, name: str, table: TableSettings) -> None:
    """Refuse a misspelt `by` before any training. Only ingest can tell which of the standard columns a dataset has."""
    from cxr_curriculum.data.attributes import STANDARD  # which imports polars

    for dataset in (config.dataset, *table.test_on):
        settings, file = config.datasets[dataset], config.work_folder(dataset).parent / "attributes.parquet"
        layout = import_module(f"cxr_curriculum.data.layouts.{settings.layout}")
        own = [*getattr(layout, "FURTHER_ATTRIBUTES", ()), *getattr(settings, "attributes", ())]
        for column in (column for column in table.by if column not in (*STANDARD, *own)):
            standard = [each for each in STANDARD if not file.is_file() or each in read_table(file).columns]
            raise UserError(no_such_column(name, dataset, column, [*standard, *own]))


def check_design(config: Config) -> None:
    """Refuse a mistake in any experiment or table, whether or not the present targets need it."""
    experiments_of(config)
    tables = tables_of(config)
    scorers(chosen(config.scoring.metrics, "scoring.metrics", config.extensions.metrics), config.scoring)
    for source, given in config.extensions.predictions.items():
        open_tables = [name for name, table in tables.items() if not table.by_observation]
        for name in set(given.tables) - set(open_tables):
            raise UserError(
                f"`extensions.predictions.{source}.tables`: `{name}` is no table of systems. "
                + nearest(name, open_tables)
            )
    for name, table in tables.items():
        rows = table_rows(config, name, config.dataset)
        if table.by_observation and len(rows) > 1:
            raise UserError(f"`tables.{name}.by_observation` takes one row. Give its grid `pick: validation`.")
        if table.test_on and not without_outside(rows):
            raise UserError(f"`tables.{name}.test_on` needs a trained row: outside predictions are of one test set.")
        chosen(table.metrics, f"tables.{name}.metrics", config.extensions.metrics)
        for other in table.test_on:
            if other not in config.datasets_with_reports:
                raise UserError(
                    f"`tables.{name}.test_on`: `{other}` is no dataset with reports. "
                    + nearest(other, config.datasets_with_reports)
                )
            if config.datasets[other].pixel_recipe != (recipe := config.datasets[config.dataset].pixel_recipe):
                raise UserError(
                    f"`tables.{name}.test_on`: the runs read pixels made as `{recipe}`. "
                    f"Set `datasets.{other}.pixel_recipe` to that."
                )
        if table.by:
            _check_groups(config, name, table)
