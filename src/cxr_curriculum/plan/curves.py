"""Which rows of a table make a curve: the cells of a grid over numbers."""

import re

from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.experiments import Grid, experiments_of
from cxr_curriculum.plan.tables import table_rows, tables_of
from cxr_curriculum.reporting.figures.plans import Curve

_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def _axis(grid: Grid) -> str | None:
    """Of its keys that take numbers alone, the first with the most values."""
    values = {key: {cell.cell[key] for cell in grid.cells} for key in grid.cells[0].cell}
    numeric = [key for key, words in values.items() if len(words) > 1 and all(map(_NUMBER.fullmatch, words))]
    return max(numeric, key=lambda key: len(values[key]), default=None)


def has_curves(config: Config, table: str) -> bool:
    settings, grids = tables_of(config)[table], experiments_of(config).grids
    named = (grids.get(row.system.removesuffix(".shuffled")) for row in settings.rows)
    return not settings.by_observation and any(grid and not grid.picks and _axis(grid) for grid in named)


@stop_on_mistake()
def curves_of(config: Config, table: str, dataset: str) -> list[Curve]:
    """One for each grid among the rows, and for each combination of its other keys' values."""
    if not has_curves(config, table):
        raise UserError(
            f"The table {table} has no curve. Give it a row that is a grid over numbers, such as "
            "{data.fraction: [0.1, 0.5, 1]}, without `pick`."
        )
    settings = {row.system: row.setting for row in table_rows(config, table, dataset)}
    curves: dict[tuple[str, str], Curve] = {}
    for row in tables_of(config)[table].rows:
        name = row.system.removesuffix(".shuffled")
        if (grid := experiments_of(config).grids.get(name)) and not grid.picks and (key := _axis(grid)):
            for cell in grid.cells:
                others = (f"{other} = {value}" for other, value in cell.cell.items() if other != key)
                label = ", ".join([row.name or row.system, *others])
                curve = curves.setdefault((key, label), Curve(key, label, {}))
                curve.points[settings[cell.name + row.system.removeprefix(name)]] = float(cell.cell[key])
    return list(curves.values())
