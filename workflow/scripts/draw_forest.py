"""Draw a table's differences as a forest plot."""

from pathlib import Path

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.forest import forest
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.pages.report.answers import answers_of
from cxr_curriculum.reporting.tables.plan import TablePlan
from cxr_curriculum.reporting.tables.stored import StoredTable
from cxr_curriculum.runtime.jobs import Task


class DrawForest(Task):
    plan: TablePlan
    origin: Origin
    table: Path
    figure: list[Path]


def main(task: DrawForest) -> None:
    answered = answers_of(StoredTable.read(task.plan, task.table))
    if not answered.compared:
        raise UserError(f"The table {task.plan.name} compares no rows, so it has no forest plot. Give it `against`.")
    save_figure(forest(answered, task.origin), task.figure)
