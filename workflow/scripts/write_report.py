"""Write one self-contained page of the results."""

from pathlib import Path

from cxr_curriculum.reporting.pages.report.page import render_report
from cxr_curriculum.reporting.pages.report.plan import ReportPlan
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_text


class WriteReport(Task):
    plan: ReportPlan
    page: Path


def main(task: WriteReport) -> None:
    write_text(render_report(task.plan), task.page)
