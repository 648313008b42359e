"""Write one self-contained page of the results."""

from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.report.page import render_report
from cxr_curriculum.reporting.report.plan import ReportPlan
from cxr_curriculum.storage import write_text


def main(plan: ReportPlan, page: Path) -> None:
    write_text(render_report(plan), page)


if __name__ == "__main__":
    run_script(main)
