"""One name for each system on a page, whatever its several tables call it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from cxr_curriculum.reporting.tables.paper_layout import readable_settings
from cxr_curriculum.reporting.tables.stored import StoredTable


def _at_home(system: str) -> str:
    """A system is the same one on a dataset under `test_on`."""
    return re.sub(r"\.from-[\w-]+", "", system)


def _offered(table: StoredTable) -> Iterator[tuple[bool, str, str, str]]:
    """For each row: whether it is a mere letter, its system, its name in words, and its table."""
    names = readable_settings(table.rows)
    for row in table.rows.iter_rows(named=True):
        name, is_letter = names[row["setting"]], len(row["setting"]) == 1
        if is_letter and row.get("route") and row.get("difficulties"):
            name += f" {row['difficulties']}, {row['route']} route".removesuffix(", single route")
        yield is_letter, _at_home(row["system"]), name, table.plan.name


class Names:
    """A system has the name that the first table gives it, unless that is a letter and another table has a word."""

    def __init__(self, tables: Sequence[StoredTable]) -> None:
        first: dict[str, tuple[str, str]] = {}
        offers = (offer for table in tables for offer in _offered(table))
        for _, system, name, table in sorted(offers, key=lambda offer: offer[0]):
            first.setdefault(system, (name, table))
        uses = Counter(name for name, _ in first.values())  # several tables may each have a row `baseline`
        self._names = {key: f"{name} [{table}]" if uses[name] > 1 else name for key, (name, table) in first.items()}

    def of(self, system: str) -> str:
        return self._names.get(_at_home(system), system)

    def in_table(self, table: StoredTable) -> StoredTable:
        """The table with its rows' names in words. One that the page calls otherwise has both, as `(g) = CMCL`."""
        own, names = readable_settings(table.rows), {}
        for setting, system in table.rows.select("setting", "system").rows():
            is_same = re.fullmatch(rf"{re.escape(own[setting])}( \[.*\])?", name := self.of(system))
            is_letter = len(setting) == 1 and name.startswith(own[setting])
            names[setting] = name if is_same else own[setting] if is_letter else f"{own[setting]} = {name}"
        rows = table.rows.with_columns(pl.col("^(setting|baseline)$").replace(names))
        comparisons = table.comparisons.with_columns(pl.col("setting", "against").replace(names))
        return replace(table, rows=rows, comparisons=comparisons)
