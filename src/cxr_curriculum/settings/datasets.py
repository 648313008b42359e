"""Where a dataset is and how it is read. No preset changes these, so all presets share one ingest."""

import codecs
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from cxr_curriculum.settings.section import Section

PixelRecipe = Literal["windowed", "equalised"]
SectionName = Literal["findings", "impression", "indication", "history", "other"]
Shards = Annotated[int, Field(ge=1, le=1000)]


class DatasetSettings(Section):
    """What every layout has. Each layout's own class adds a literal `layout` and its options."""

    root: Path | None = None  # default: <data_dir>/<name>
    frozen: bool = False  # trust that the folder never changes, and skip listing it
    shards: Shards = 8
    encoding: str = "utf-8-sig"
    pixel_recipe: PixelRecipe = "windowed"  # for DICOM; `equalised` is how MIMIC-CXR-JPG was made
    guess_views: bool = False  # guess frontal or lateral from the pixels where no view is given
    max_lost_share: Annotated[float, Field(ge=0, le=1)] = 0.05  # of the images, missing or unreadable
    section_headers: dict[SectionName, tuple[str, ...]] = Field(
        default={}
    )  # further ones, such as {findings: [Befund]}

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            codecs.lookup(name)
        except LookupError:
            raise ValueError("not a known encoding; try utf-8-sig, cp1252 or utf-16") from None
        return name

    def other_paths(self) -> tuple[Path, ...]:
        """Files and folders outside the root that the layout reads. They are checked and watched like the root."""
        return ()
