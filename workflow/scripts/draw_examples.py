"""Draw chosen test studies with the systems' reports and errors, as PDF and as LaTeX."""

from pathlib import Path

from cxr_curriculum.reporting.pages.errors import ErrorsPlan
from cxr_curriculum.reporting.pages.errors.drawing import save_examples, save_xrays
from cxr_curriculum.reporting.pages.errors.figure import chosen_examples
from cxr_curriculum.reporting.pages.errors.latex import examples_latex
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_text


class DrawExamples(Task):
    plan: ErrorsPlan
    studies: list[str]
    figure: Path
    latex: Path
    xrays: Path


def main(task: DrawExamples) -> None:
    name = task.figure.stem
    examples = chosen_examples(task.plan, task.studies, f"example_figures.{name}")
    save_examples(examples, task.plan.origin, task.figure)
    save_xrays(examples, task.xrays)
    write_text(examples_latex(examples, task.plan, name, task.xrays.name), task.latex)
