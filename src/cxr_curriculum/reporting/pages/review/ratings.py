"""Reads the files that raters return. Each file is used, counted or refused by name."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.pages.review.keys import Key, read_keys
from cxr_curriculum.reporting.pages.review.settings import files_in, keys_folder, ratings_folder
from cxr_curriculum.storage import VERSION_KEY, check_version

MAX_RATINGS_BYTES = 2**20  # the longest page saves 25 kB
Choice = Literal["left", "tie", "right"] | None
_SAVE_AGAIN = "Ask the rater to press Save again and to send that file unchanged, and move this one out of the folder."


class SavedFile(BaseModel):
    page: str
    saved: str
    choices: list[Choice]
    times: list[str | None] | None = None  # of each choice, in UTC; earlier pages did not save them

    def time_of(self, place: int) -> str:
        return (self.times and self.times[place]) or self.saved


@dataclass(frozen=True)
class RatedPage:
    key: Key
    choices: list[Choice]
    times: list[str]
    files: int


@dataclass(frozen=True)
class ReturnedRatings:
    pages: list[RatedPage]
    unreturned: list[Key]
    other_files: int  # of another dataset or preset


def _read(path: Path, keys: Mapping[str, Key], folder: Path) -> SavedFile:
    try:
        if path.stat().st_size > MAX_RATINGS_BYTES:
            raise UserError(f"{path} is too large to be ratings; is it the page itself? {_SAVE_AGAIN}")
        content = json.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    except (ValueError, RecursionError):
        raise UserError(f"{path} is damaged, or is not the UTF-8 JSON file that a page saves. {_SAVE_AGAIN}") from None
    if not isinstance(content, dict) or "choices" not in content:
        raise UserError(f"{path} holds no ratings. Move it out of the folder.")
    check_version(path, content.get(VERSION_KEY))
    try:
        saved = SavedFile.model_validate(content)
    except ValidationError as error:
        field, *place = error.errors()[0]["loc"]
        what = f"`{field}` is missing or wrong"
        if field == "choices" and place:
            what = f"choice {int(place[0]) + 1} is not left, tie or right"
        raise UserError(f"{path} is damaged: {what}. {_SAVE_AGAIN}") from None
    if saved.page not in keys:
        raise UserError(
            f"{path} rates the page {saved.page!r}, whose key is not in {keys_folder(folder)}. Copy the key from where "
            "the page was made, or move the file out of the folder. If the predictions are unchanged, "
            "`snakemake review --forcerun write_review_pages` writes a lost key again."
        )
    screens = len(keys[saved.page].screens)
    for name, values in {"choices": saved.choices, "times": saved.times or saved.choices}.items():
        if len(values) != screens:
            raise UserError(f"{path} is damaged: it has {len(values)} {name} for {screens} studies. {_SAVE_AGAIN}")
    return saved


def _merged(key: Key, files: Mapping[Path, SavedFile]) -> RatedPage:
    """Merge the files of one page. Those that disagree are refused, since only the user knows which stands."""
    given = [set(choices) - {None} for choices in zip(*(file.choices for file in files.values()), strict=True)]
    if disputed := [number for number, choices in enumerate(given, 1) if len(choices) > 1]:
        names = " and ".join(f"{path} (saved {file.saved})" for path, file in files.items())
        raise UserError(
            f"{names} rate the same page, but disagree on {len(disputed)} of its studies, first on number "
            f"{disputed[0]}. Keep the rater's final file, and move the rest out of the folder."
        )
    times = [
        max((file.time_of(place) for file in files.values() if file.choices[place]), default="")
        for place in range(len(given))
    ]
    return RatedPage(key, [next(iter(choices), None) for choices in given], times, len(files))


def read_returns(folder: Path, dataset: str, preset: str) -> ReturnedRatings:
    keys = read_keys(folder)
    issued = {page: key for page, key in keys.items() if (key.dataset, key.preset) == (dataset, preset)}
    by_page: dict[str, dict[Path, SavedFile]] = defaultdict(dict)
    problems = []
    for path in files_in(ratings_folder(folder)):
        try:
            saved = _read(path, keys, folder)
            by_page[saved.page][path] = saved
        except UserError as error:
            problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    pages = [_merged(key, by_page[page]) for page, key in issued.items() if page in by_page]
    others = [keys[page] for page, files in by_page.items() if page not in issued for _ in files]
    if not any(any(page.choices) for page in pages):
        raise UserError(_instructions(folder, dataset, preset, pages, others))
    return ReturnedRatings(pages, [key for page, key in issued.items() if page not in by_page], len(others))


def _instructions(folder: Path, dataset: str, preset: str, blank: list[RatedPage], others: list[Key]) -> str:
    ratings = ratings_folder(folder).absolute()
    lines = [
        f"Table 3 is made of clinicians' ratings, and {ratings} holds none for dataset={dataset} preset={preset}.",
        "1. Run the target `review` with the same settings.",
        f"2. Send each rater their own page from results/{dataset}/{preset}/review/pages/.",
        f"3. Put the files that they save and return in {ratings}, and ask for the table again.",
    ]
    lines += [f"The page {page.key.page} came back with no study rated." for page in blank]
    choices = dict.fromkeys(f"dataset={key.dataset} preset={key.preset}" for key in others)
    return "\n".join(lines + [f"There are ratings for {choice}." for choice in choices])
