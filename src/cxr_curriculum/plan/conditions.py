"""A table's `conditions`: all its rows again under each, as experiments that are `like` them with further keys."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from cxr_curriculum.config.sections import RowSettings, TableSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.experiment_keys import Raw
from cxr_curriculum.reporting.tables.columns import under_condition
from cxr_curriculum.reporting.tables.pairs import SHUFFLED


class ConditionRow(RowSettings):
    condition: str


@dataclass(frozen=True)
class Derived:
    name: str
    keys: Raw
    origin: str  # the condition's key in config.yaml


def _system(system: str, condition: str, keys: Raw, experiments: Collection[str]) -> str:
    """Controls and outside predictions keep their names, and so does every row under a condition without keys."""
    base = system.removesuffix(SHUFFLED)
    return f"{base}-{condition}{system.removeprefix(base)}" if keys and base in experiments else system


def derived_experiments(tables: Mapping[str, TableSettings], experiments: Collection[str]) -> Iterator[Derived]:
    seen: dict[str, Derived] = {}
    for name, table in tables.items():
        for condition, keys in table.conditions.items():
            origin = f"tables.{name}.conditions.{condition}"
            if "like" in keys:
                raise UserError(f"`{origin}` cannot have `like`: each of its experiments is like a row.")
            for base in dict.fromkeys(row.system.removesuffix(SHUFFLED) for row in table.rows):
                if (system := _system(base, condition, keys, experiments)) == base:
                    continue
                derived = Derived(system, {"like": base, **keys}, origin)
                if (first := seen.setdefault(system, derived)) is derived:
                    yield derived
                elif first.keys != derived.keys:
                    raise UserError(f"`{origin}` and `{first.origin}` both make `{system}`. Rename one of them.")


def with_condition_rows(table: TableSettings, experiments: Collection[str]) -> TableSettings:
    """A row for each row and condition, which is tested against its baseline under the same condition."""
    if not table.conditions:
        return table
    names = {row.system: row.name or row.system for row in table.rows}
    names |= {name: name for name in names.values()}
    rows = [
        ConditionRow(
            system=_system(row.system, condition, keys, experiments),
            name=under_condition(condition, row.name or row.system),
            against=(wanted := row.against or table.against) and under_condition(condition, names.get(wanted, wanted)),
            condition=condition,
        )
        for condition, keys in table.conditions.items()
        for row in table.rows
    ]
    return table.model_copy(update={"rows": tuple(rows), "against": None})
