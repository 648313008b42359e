"""Writes one table as CSV, Markdown and LaTeX."""

from pathlib import Path

import polars as pl

from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.reporting.tables.latex import to_latex
from cxr_curriculum.reporting.tables.layout import lay_out
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.reporting.tables.measured import measured_rows
from cxr_curriculum.reporting.tables.paper_layout import lay_out_for_paper
from cxr_curriculum.reporting.tables.plan import TablePlan
from cxr_curriculum.reporting.tables.published import published_rows, with_published
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_csv, write_text


class TabulateScores(Task):
    plan: TablePlan
    scoring: ScoringSettings
    csv: Path
    markdown: Path
    latex: Path


def main(task: TabulateScores) -> None:
    measured = measured_rows(task.plan, task.scoring)
    published = published_rows(task.plan.name, tuple(dataset.layout for dataset in task.plan.datasets))
    table = with_published(measured, published) if task.plan.against_published and published is not None else measured
    printed = task.plan.title, measured, published, task.plan.metrics, task.plan.lower_is_better
    write_csv(table.with_columns(pl.col(pl.Float64).round(6)), task.csv)
    write_text(to_latex(lay_out_for_paper(*printed), task.plan.name), task.latex)
    write_text(to_markdown(lay_out(*printed)), task.markdown)
