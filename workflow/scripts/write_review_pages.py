"""Write each rater's page, and keep its key outside results/."""

import logging
from pathlib import Path

from cxr_curriculum.reporting.pages.review.keys import Comparison, keep_key, make_keys
from cxr_curriculum.reporting.pages.review.page import render_page, study_pictures
from cxr_curriculum.reporting.pages.review.settings import keys_folder, ratings_folder
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_json, read_table, write_text

log = logging.getLogger(__name__)


class WriteReviewPages(Task):
    sample: Path
    images: Path
    source: Path
    pages: list[Path]
    compared: dict[str, tuple[Path, Path]]
    folder: Path
    dataset: str
    preset: str


def main(task: WriteReviewPages) -> None:
    drawn = read_table(task.sample)
    keys = make_keys(
        drawn, {model: Comparison(*files) for model, files in task.compared.items()}, task.dataset, task.preset
    )
    pictures = study_pictures(read_table(task.images), Path(read_json(task.source)["root"]), set(drawn["study_id"]))
    for key, page in zip(keys, task.pages, strict=True):
        keep_key(key, task.folder)  # first, so that no page exists without its key
        write_text(render_page(key, pictures), page)
        log.info("Issued the page %s as %s.", key.page, page)
    print(
        f"Send each rater their own page from {task.pages[0].parent}, and put the files that come back in "
        f"{ratings_folder(task.folder)}. Back up {keys_folder(task.folder)}, and show it to no rater."
    )
