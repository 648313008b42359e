"""Write each rater's page, and keep its key outside results/."""

import logging
from pathlib import Path

from cxr_curriculum.jobs import run_script
from cxr_curriculum.reporting.review.folder import keys_folder, ratings_folder
from cxr_curriculum.reporting.review.keys import Comparison, keep_key, make_keys
from cxr_curriculum.reporting.review.page import render_page
from cxr_curriculum.reporting.review.pictures import study_pictures
from cxr_curriculum.storage import read_json, read_table, write_text

log = logging.getLogger(__name__)


def main(
    sample: Path,
    images: Path,
    source: Path,
    pages: list[Path],
    compared: dict[str, tuple[Path, Path]],
    folder: Path,
    dataset: str,
    preset: str,
) -> None:
    drawn = read_table(sample)
    keys = make_keys(drawn, {model: Comparison(*files) for model, files in compared.items()}, dataset, preset)
    pictures = study_pictures(read_table(images), Path(read_json(source)["root"]), set(drawn["study_id"]))
    for key, page in zip(keys, pages, strict=True):
        keep_key(key, folder)  # first, so that no page exists without its key
        write_text(render_page(key, pictures), page)
        log.info("Issued the page %s as %s.", key.page, page)
    print(
        f"Send each rater their own page from {pages[0].parent}, and put the files that come back in "
        f"{ratings_folder(folder)}. Back up {keys_folder(folder)}, and show it to no rater."
    )


if __name__ == "__main__":
    run_script(main)
