"""A page's key: what each screen showed. A page is named by the digest of its key, so ratings fit one key only."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.pages.review.settings import files_in, keys_folder, ratings_folder
from cxr_curriculum.storage import read_json, read_table, write_json


class Screen(BaseModel, frozen=True):
    id: str
    study_id: str
    patient_id: str
    model: str
    cmcl_side: Literal["left", "right"]
    left: str
    right: str


class Key(BaseModel, frozen=True):
    rater: str
    dataset: str
    preset: str
    predictions: dict[str, str]  # by model, the digest of both systems' predictions
    screens: list[Screen]

    @cached_property
    def page(self) -> str:
        return f"{self.rater}-{_digest(self.model_dump())}"


class Comparison:
    """One model's reports by example, without and with CMCL."""

    def __init__(self, baseline: Path, cmcl: Path) -> None:
        self.files = baseline, cmcl
        self.reports = [dict(read_table(file, ["id", "prediction"]).iter_rows()) for file in self.files]
        self.digest = _digest(self.reports)

    def sides(self, example: str, cmcl_side: str) -> dict[str, str]:
        for file, reports in zip(self.files, self.reports, strict=True):
            if reports.get(example) is None:
                raise UserError(f"{file} lacks a test example. Delete it, and run the same command again.")
        baseline, cmcl = (reports[example] for reports in self.reports)
        return {"left": baseline, "right": baseline, cmcl_side: cmcl}


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def make_keys(sample: pl.DataFrame, comparisons: Mapping[str, Comparison], dataset: str, preset: str) -> list[Key]:
    predictions = {model: comparison.digest for model, comparison in comparisons.items()}
    keys = []
    for page in sample.partition_by("rater"):
        screens = [
            Screen(**row, **comparisons[row["model"]].sides(row["id"], row["cmcl_side"]))
            for row in page.drop("rater").iter_rows(named=True)
        ]
        keys.append(
            Key(rater=page["rater"][0], dataset=dataset, preset=preset, predictions=predictions, screens=screens)
        )
    return keys


def keep_key(key: Key, folder: Path) -> None:
    """Save a key. Its name holds its digest, so it never replaces another."""
    try:
        ratings_folder(folder).mkdir(parents=True, exist_ok=True)
        write_json({"page": key.page, **key.model_dump()}, keys_folder(folder) / f"{key.page}.json")
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise UserError(f"Cannot write in {folder.absolute()}: {error.strerror}. Set `review.folder`.") from None


def _read_key(path: Path) -> Key:
    try:
        content = read_json(path)
        if (key := Key.model_validate(content)).page == content.get("page"):
            return key
    except (ValueError, TypeError, AttributeError, OSError):
        pass
    raise UserError(
        f"{path} is not a key as it was issued. Restore it from a backup or, if it is no key, move it out of that "
        "folder. Returned ratings belong in ratings/ beside it."
    )


def read_keys(folder: Path) -> dict[str, Key]:
    """Every key ever issued, by page."""
    return {key.page: key for key in map(_read_key, files_in(keys_folder(folder)))}
