"""Write the page of test studies with each system's errors."""

from pathlib import Path

from cxr_curriculum.reporting.pages.errors import ErrorsPlan
from cxr_curriculum.reporting.pages.errors.page import render_errors
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_text


class WriteErrors(Task):
    plan: ErrorsPlan
    page: Path


def main(task: WriteErrors) -> None:
    write_text(render_errors(task.plan), task.page)
