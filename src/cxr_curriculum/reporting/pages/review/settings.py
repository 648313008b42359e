"""The settings of the blind comparison, and its folder outside results/. Light to import."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from cxr_curriculum.data.reading.files import walk
from cxr_curriculum.runtime.schema import Name, Section

Names = Annotated[tuple[Name, ...], Field(min_length=1)]


class ReviewSettings(Section):
    raters: Names = ("rater1", "rater2")  # each gets a page; adding one at the end changes no other page
    models: Names = ("cnn_hlstm", "co_attention")  # each is compared with itself under CMCL
    studies: Annotated[int, Field(ge=1, le=500)] = 100  # studies on each rater's page, divided evenly among the models
    overlap: NonNegativeInt = 0  # how many of those all raters share, to measure agreement
    seed: NonNegativeInt = 0  # the seed of the sample and of the reports' sides
    folder: Path = Path("review")  # holds `keys/` and `ratings/`; it cannot be under `results/`

    @field_validator("raters", "models")
    @classmethod
    def _each_once(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(names)) < len(names):
            raise ValueError("list each name once")
        return names

    @field_validator("folder")
    @classmethod
    def _outside_results(cls, folder: Path) -> Path:
        if folder.expanduser().resolve().is_relative_to(Path("results").resolve()):
            raise ValueError("ratings cannot be made again, so keep them outside results/")
        return folder.expanduser()

    @model_validator(mode="after")
    def _sizes_fit(self) -> Self:
        if self.overlap > self.studies:
            raise ValueError("`overlap` cannot exceed `studies`")
        if self.studies < len(self.models):
            raise ValueError("`studies` must be at least the number of `models`")
        return self


def keys_folder(folder: Path) -> Path:
    return folder / "keys"


def ratings_folder(folder: Path) -> Path:
    return folder / "ratings"


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, whatever its name, but for hidden ones and what file managers leave behind."""
    return [folder / name for name, _ in walk(folder)] if folder.is_dir() else []
