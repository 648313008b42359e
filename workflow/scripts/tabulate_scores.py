"""Writes one table as CSV, Markdown and LaTeX, and its comparisons as CSV."""

from pathlib import Path

from cxr_curriculum.evaluation.settings import ScoringSettings
from cxr_curriculum.reporting.tables.latex import to_latex
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.reporting.tables.measured import measured_table
from cxr_curriculum.reporting.tables.plan import TablePlan
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_text


class TabulateScores(Task):
    plan: TablePlan
    scoring: ScoringSettings
    csv: Path
    markdown: Path
    latex: Path


def main(task: TabulateScores) -> None:
    measured_table(task.plan, task.scoring).write(task.csv)
    table = StoredTable.read(task.plan, task.csv)
    write_text(to_latex(table.for_paper(), task.plan.name), task.latex)
    write_text(to_markdown(table.layout()), task.markdown)
