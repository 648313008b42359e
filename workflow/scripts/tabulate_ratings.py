"""Write Table 3 from the ratings that have come back, and show it."""

import logging
import sys
from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.pages.review.keys import Comparison
from cxr_curriculum.reporting.pages.review.layout import lay_out_review, lay_out_review_for_paper, row_notes
from cxr_curriculum.reporting.pages.review.ratings import read_returns
from cxr_curriculum.reporting.pages.review.table import review_table
from cxr_curriculum.reporting.tables.latex import to_latex
from cxr_curriculum.reporting.tables.markdown import to_markdown
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import write_csv, write_text

log = logging.getLogger(__name__)


class TabulateRatings(Task):
    folder: Path
    dataset: str
    preset: str
    demo: bool
    current: dict[str, tuple[Path, Path]]
    csv: Path
    markdown: Path
    latex: Path


def main(task: TabulateRatings) -> None:
    digests = {
        model: Comparison(*files).digest for model, files in task.current.items() if all(map(Path.is_file, files))
    }
    table = review_table(read_returns(task.folder, task.dataset, task.preset), digests, task.demo)
    for note in row_notes(table):
        log.info("%s", note)
    layout = lay_out_review(table)
    write_csv(table.with_columns(pl.col(pl.Float64).round(6)), task.csv)
    write_text(to_latex(lay_out_review_for_paper(table), task.latex.stem), task.latex)
    write_text(to_markdown(layout), task.markdown)
    sys.stdout.buffer.write(b"\n" + task.markdown.read_bytes() + b"\n")
