"""A table as its two CSV files hold it. Every printed form is laid out from this, so none can differ from them."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.tables.columns import CIRCUMSTANCES, GROUPING, MEASURED, NAMING
from cxr_curriculum.reporting.tables.layout import Layout, lay_out
from cxr_curriculum.reporting.tables.paper_layout import lay_out_for_paper
from cxr_curriculum.reporting.tables.plan import COMPARISONS, TablePlan
from cxr_curriculum.reporting.tables.published import published_rows, with_published
from cxr_curriculum.reporting.tables.tested import SCHEMA
from cxr_curriculum.storage import without_guards, write_csv

_COUNTS = ("seeds", "steps", "n", "n_given", "patients")
_TEXTS = [*NAMING, *GROUPING, *(name for name in CIRCUMSTANCES if name not in _COUNTS)]
_TEXTS += ["condition", "system", "baseline", "gap_to"]


def published_for(plan: TablePlan) -> pl.DataFrame | None:
    return published_rows(plan.name, tuple(dataset.layout for dataset in plan.datasets))


@dataclass(frozen=True)
class StoredTable:
    plan: TablePlan
    rows: pl.DataFrame  # the measured ones
    comparisons: pl.DataFrame  # a line for each test on the whole test set

    @classmethod
    def read(cls, plan: TablePlan, csv: Path) -> "StoredTable":
        texts = dict.fromkeys(_TEXTS, pl.String)  # though a row or a group may be called 1
        rows = pl.read_csv(csv.read_bytes(), schema_overrides=texts, infer_schema_length=None)
        comparisons = pl.read_csv(csv.with_suffix(COMPARISONS).read_bytes(), schema_overrides=SCHEMA)
        return cls(plan, without_guards(rows).filter(source=MEASURED), without_guards(comparisons))

    def write(self, csv: Path) -> None:
        published = published_for(self.plan) if self.plan.against_published else None
        rows = self.rows if published is None else with_published(self.rows, published)
        write_csv(rows.with_columns(pl.col(pl.Float64).round(6)), csv)
        write_csv(self.comparisons, csv.with_suffix(COMPARISONS))

    def layout(self) -> Layout:
        plan = self.plan
        return lay_out(plan.title, self.rows, published_for(plan), plan.metrics, plan.lower_is_better, self.comparisons)

    def for_paper(self) -> Layout:
        plan = self.plan
        return lay_out_for_paper(plan.title, self.rows, published_for(plan), plan.metrics, plan.lower_is_better)
