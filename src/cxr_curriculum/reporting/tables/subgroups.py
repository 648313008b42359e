"""The rows of a table with `by`: each system in each group of the test set, and the gaps between the groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.tally import Tally
from cxr_curriculum.evaluation.uncertainty import FEW_PATIENTS, Estimate, estimates_within, holm
from cxr_curriculum.reporting.tables.disclosure import FEWEST_SHARED, shareable_groups
from cxr_curriculum.reporting.tables.pairs import is_trained
from cxr_curriculum.reporting.tables.plan import DatasetPlan, TablePlan, no_such_column
from cxr_curriculum.reporting.tables.tested import UNMEASURED, Record, Tests
from cxr_curriculum.storage import read_table

UNKNOWN = "(unknown)"
MOST_GROUPS = 100


def _attributes(plan: TablePlan, part: DatasetPlan, studies: pl.Series) -> dict[str, pl.Series]:
    """For each column that a table divides by, these studies' values."""
    assert part.attributes
    table, key = read_table(part.attributes), f"`tables.{plan.name}.by`"
    known = [name for name in table.columns if name != "study_id"]
    for name in plan.by:
        if name not in known:
            raise UserError(no_such_column(plan.name, part.name, name, known))
    table = studies.to_frame().join(table, "study_id", "left", maintain_order="left", validate="m:1")
    wanted = (name for name in known if name in (*plan.by, *plan.by_in_any_table))
    attributes = {name: table[name].fill_null(UNKNOWN) for name in wanted}
    for name in plan.by:
        if (count := attributes[name].n_unique()) > MOST_GROUPS:
            raise UserError(
                f"{key}: `{name}` has {count:,} values in the test set of {part.name}, and a table takes "
                f"{MOST_GROUPS}. Give the dataset a column of coarser groups, such as bands."
            )
    return {name: values for name, values in attributes.items() if values.n_unique() <= MOST_GROUPS}


def _gaps(groups: Mapping[str, Mapping[str, Estimate]], largest: str, metrics: Sequence[str]) -> dict[str, Record]:
    """One row's gap from each of its groups to the `largest`, with Holm's correction over the groups."""
    gaps: dict[str, Record] = {value: {"gap_to": largest} for value in groups if value != largest and largest in groups}
    for name in metrics:
        sides = {value: estimates.get(name, UNMEASURED) for value, estimates in groups.items()}
        found = [sides[value].against(sides[largest], same_runs=True) for value in gaps]
        for record, gap, p in zip(gaps.values(), found, holm(np.array([gap.p for gap in found])), strict=True):
            ends = {f"{name}_gap_low": gap.diff_low, f"{name}_gap_high": gap.diff_high}
            record |= {f"{name}_gap": gap.diff, **ends, f"{name}_gap_p": p}
    return gaps


def subgroup_rows(
    plan: TablePlan,
    part: DatasetPlan,
    scores: pl.DataFrame,
    tally_of: Callable[[pl.DataFrame], Tally],
    resamples: int,
    metrics: Sequence[str],
) -> Iterator[Record]:
    """A record for each group and row, with the `setting` and the columns that differ from the whole test set's."""
    studies = scores.select("study_id", "patient_id").unique("study_id", maintain_order=True)
    attributes = _attributes(plan, part, studies["study_id"])
    shareable = shareable_groups(studies["patient_id"], attributes)
    for name in plan.by:
        valued = scores.with_columns(value=pl.col("study_id").replace_strict(studies["study_id"], attributes[name]))
        sizes = dict(valued.group_by("value").agg(pl.col("patient_id").n_unique()).rows())
        values = sorted(sizes, key=lambda value: (value == UNKNOWN, value))
        # A gap to a group that the shareable page hides would give that group away.
        largest = max(values, key=lambda value: ((name, value) in shareable, value != UNKNOWN, sizes[value]))
        groups, measured, gaps = {}, {}, {}
        for row in part.rows:
            own = valued.filter(system=row.system).partition_by("value")
            groups[row.setting] = {group["value"][0]: group for group in own}
            found = estimates_within(own, tally_of, resamples, is_trained(row.system))
            measured[row.setting] = dict(zip(groups[row.setting], found, strict=True))
            gaps[row.setting] = _gaps(measured[row.setting], largest, metrics)
        tested = max(1, sum(size >= FEW_PATIENTS for size in sizes.values()))
        for value in values:
            tests = Tests(part, {setting: own.get(value, {}) for setting, own in measured.items()}, metrics, tested)
            for row in (row for row in part.rows if value in groups[row.setting]):
                group = groups[row.setting][value]
                patients = group["patient_id"].n_unique()
                yield {
                    "setting": row.setting,
                    "group": name,
                    "value": value,
                    "n": group["id"].n_unique(),
                    "patients": patients,
                    "small": patients < FEW_PATIENTS,
                    "shareable": (name, value) in shareable and patients >= FEWEST_SHARED,
                    **tests.columns(row),
                    **gaps[row.setting].get(value, {}),
                }
