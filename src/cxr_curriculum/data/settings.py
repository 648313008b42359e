"""Where a dataset is and how its layout is read. No preset changes these, so all presets share one ingest."""

import codecs
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    HttpUrl,
    NonNegativeInt,
    StringConstraints,
    field_validator,
    model_serializer,
    model_validator,
)

from cxr_curriculum.runtime.schema import Section

PixelRecipe = Literal["windowed", "equalised"]
SectionName = Literal["findings", "impression", "indication", "history", "other"]
Shards = Annotated[int, Field(ge=1, le=1000)]


class DatasetSettings(Section):
    """What every layout has. Each layout's own class adds a literal `layout` and its options."""

    # A function from the name that others give a study or an image to the ids that it may have here.
    own_ids: ClassVar[str | None] = None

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


class DemoSettings(DatasetSettings):
    layout: Literal["demo"] = "demo"
    shards: Shards = 2
    studies: Annotated[int, Field(ge=10)] = 320


class IuXraySettings(DatasetSettings):
    own_ids: ClassVar[str | None] = "cxr_curriculum.data.layouts.iu.records:own_ids"

    layout: Literal["iu_xray"] = "iu_xray"
    r2gen_split: bool = True  # use annotation.json's split when that file is there
    split_seed: int = 0  # of the 70/10/20 split that is used otherwise
    download_url: HttpUrl = HttpUrl("https://openi.nlm.nih.gov/imgs/collections/")  # for download_iu_xray alone


Share = Annotated[float, Field(ge=0, le=1)]
Column = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None
PatientPrefix = Annotated[str, StringConstraints(pattern=r"^p\d+$")]


def _listed(value: object) -> object:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


class MimicSettings(DatasetSettings):
    layout: Literal["mimic_cxr"] = "mimic_cxr"
    shards: Shards = 128
    second_root: Path | None = None  # the other download, when MIMIC-CXR and MIMIC-CXR-JPG lie apart
    images: Literal["auto", "jpeg", "dicom"] = "auto"  # auto: JPEG if there is any
    subset: Annotated[tuple[PatientPrefix, ...], BeforeValidator(_listed)] = ()  # p10 is a tenth, p100 a hundredth

    def other_paths(self) -> tuple[Path, ...]:
        return (self.second_root.expanduser(),) if self.second_root else ()


class ChexpertSettings(DatasetSettings):
    layout: Literal["chexpert"] = "chexpert"
    shards: Shards = 64


class ChexpertPlusSettings(DatasetSettings):
    layout: Literal["chexpert_plus"] = "chexpert_plus"
    shards: Shards = 128
    images: Literal["auto", "png", "dicom", "jpeg"] = "auto"  # auto: the format that most patients have
    partial: bool = False  # leave out the patients who were not downloaded
    split_seed: NonNegativeInt = 0
    val_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.02  # of the published training patients
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0  # of the same, tested beside the published `valid`


DateOrder = Literal["dmy", "mdy", "ymd"]


class FolderColumns(Section):
    """What the user's sheet calls each of its columns. One that is named here must be there, and null is not read.

    Any other is read if the sheet has it under its standard name.
    """

    path: Column = "path"  # an image, or a folder of images, relative to the root
    accession: Column = "accession"  # joins rows to images when there is no `path`
    patient_id: Column = "patient_id"  # else the DICOM header's
    study_id: Column = "study_id"  # else the accession number, else one study for each path
    report: Column = "report"  # free text with section headers
    findings: Column = "findings"
    impression: Column = "impression"
    indication: Column = "indication"
    history: Column = "history"
    view: Column = "view"  # of the row's images; else the DICOM header's
    split: Column = "split"
    study_date: Column = "study_date"  # with or without the time; else the DICOM header's
    study_time: Column = "study_time"
    report_type: Column = "report_type"  # marks a row as an addendum, where its text does not

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.path or self.accession):
            raise ValueError("name the column `path` or `accession`, which joins reports to images")
        if not (self.report or self.findings or self.impression):
            raise ValueError("name the column `report`, or `findings` and `impression`")
        return self

    @model_serializer
    def given(self) -> dict[str, str | None]:
        """The user's own entries. A job is handed these alone, so that it too can tell them from the defaults."""
        return {role: name for role, name in self if role in self.model_fields_set}


class FolderSettings(DatasetSettings):
    layout: Literal["folder"] = "folder"
    guess_views: bool = True  # or the order of the files' names would decide which image is the frontal
    reports: Path = Path("reports.csv")  # a CSV file or a workbook, inside the root or by its absolute path
    columns: FolderColumns = FolderColumns()
    path_prefix: str = ""  # what stands for the root at the start of the sheet's paths, such as D:\export
    date_order: DateOrder | None = None  # needed only when no date in the sheet shows it
    addenda: Literal["apart", "impression"] = "apart"  # impression: a further row's addendum is added to it
    addendum_words: tuple[Annotated[str, StringConstraints(pattern=r"\w")], ...] = ()  # further ones
    exclude: Path | tuple[str, ...] = ()  # study ids or accession numbers, or a file of them or of patient ids
    radiographs_only: bool = True
    chest_only: bool = True  # leave out images whose DICOM header names a part far from the chest
    modalities: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ("CR", "DX", "DR", "RG", "XR")
    test_only: bool = False  # every study is a test study, for a model trained elsewhere
    split_seed: NonNegativeInt = 0
    val_share: Share = 0.1  # of the patients
    test_share: Share = 0.2

    @field_validator("exclude", mode="before")
    @classmethod
    def _ids_are_text(cls, ids: object) -> object:
        listed = ids if isinstance(ids, list | tuple) else [ids or ""]
        if not all(isinstance(each, str | Path) for each in listed):
            raise ValueError("give a file, or a list of ids in quotes, since YAML reads 00123 as the number 83")
        return ids or ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("`val_share` and `test_share` leave nothing to train on; lower them or set `test_only`")
        if self.test_only and self.columns.given().get("split"):
            raise ValueError("`test_only` would ignore the column `split`; set only one of them")
        for name, path in self.files().items():
            if not path.is_absolute() and ".." in path.parts:
                raise ValueError(f"give `{name}` as an absolute path when it lies outside the root")
        return self

    def files(self) -> dict[str, Path]:
        """By setting, the user's sheets: relative to the root, or absolute."""
        named = {"reports": self.reports, "exclude": self.exclude}
        return {name: path.expanduser() for name, path in named.items() if isinstance(path, Path)}

    def other_paths(self) -> tuple[Path, ...]:
        return tuple(path for path in self.files().values() if path.is_absolute())


AnyDataset = Annotated[
    DemoSettings | IuXraySettings | MimicSettings | ChexpertSettings | ChexpertPlusSettings | FolderSettings,
    Field(discriminator="layout"),
]
