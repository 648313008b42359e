"""Write the table and the page of the training studies whose report most likely belongs to another image."""

from pathlib import Path

from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.shown import training_images
from cxr_curriculum.reporting.pages.suspects.page import ranked, render_suspects
from cxr_curriculum.reporting.pages.suspects.settings import SuspectSettings
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_csv, write_text


class WriteSuspects(Task):
    evidence: list[Path]  # of each seed
    images: list[Path]  # of each dataset that the examples are from
    shards: list[Path]
    table: Path
    page: Path
    settings: SuspectSettings
    origin: Origin


def main(task: WriteSuspects) -> None:
    studies, shown = ranked(list(map(read_table, task.evidence))), task.settings.shown
    pixels = training_images(studies["images"].head(shown).explode(), task.images, task.shards)
    write_csv(studies.drop("images"), task.table)
    write_text(render_suspects(studies, shown, pixels, task.settings.experiment, task.origin), task.page)
