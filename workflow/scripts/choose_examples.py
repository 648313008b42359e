"""Tabulate test examples with low, middle and high METEOR."""

from pathlib import Path

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.scored_examples import examples_for_paper, examples_layout, scored_examples
from cxr_curriculum.reporting.tables.latex import to_latex
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_csv, write_table, write_text


class ChooseExamples(Task):
    scores: Path
    predictions: list[Path]
    systems: list[str]
    csv: Path
    seed: int
    origin: Origin


def main(task: ChooseExamples) -> None:
    written = {system: read_table(path) for system, path in zip(task.systems, task.predictions, strict=True)}
    table = scored_examples(read_table(task.scores), written, task.seed, task.origin)
    write_csv(table, task.csv)
    write_table(table, task.csv.with_suffix(".parquet"))
    write_text(to_markdown(examples_layout(table, task.origin)), task.csv.with_suffix(".md"))
    write_text(to_latex(examples_for_paper(table, task.origin), task.csv.stem), task.csv.with_suffix(".tex"))
