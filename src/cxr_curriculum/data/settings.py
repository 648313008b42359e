"""Where a dataset is and how its layout is read. No preset changes these, so all presets share one ingest."""

import codecs
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self, get_args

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

from cxr_curriculum.runtime.schema import Section, listed

PixelRecipe = Literal["windowed", "equalised"]
SectionName = Literal["findings", "impression", "indication", "history", "other"]
Shards = Annotated[int, Field(ge=1, le=1000)]


class DatasetSettings(Section):
    """What every layout has. Each layout's own class adds a literal `layout` and its options."""

    # A function from the name that others give a study or an image to the ids that it may have here.
    own_ids: ClassVar[str | None] = None

    root: Path | None = None  # the dataset's folder; null means `<data_dir>/<name>`
    frozen: bool = False  # trust that the folder never changes, and skip listing it
    shards: Shards = 8  # the number of jobs that decode the images
    encoding: str = "utf-8-sig"  # the text encoding of tables and reports
    pixel_recipe: PixelRecipe = "windowed"  # how DICOM becomes 8-bit; `equalised` follows MIMIC-CXR-JPG
    guess_views: bool = False  # guess frontal or lateral from the pixels where no view is given
    max_lost_share: Annotated[float, Field(ge=0, le=1)] = 0.05  # the share of images that may be missing or unreadable
    # Further headers of free text, such as `{findings: [Befund]}`; those under `other` only end a section.
    section_headers: dict[SectionName, tuple[str, ...]] = Field(default={})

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
    layout: Literal["demo"] = "demo"  # generated phantoms
    shards: Shards = 2
    studies: Annotated[int, Field(ge=10)] = 320  # how many studies are drawn


class IuXraySettings(DatasetSettings):
    own_ids: ClassVar[str | None] = "cxr_curriculum.data.layouts.iu.records:own_ids"

    layout: Literal["iu_xray"] = "iu_xray"  # IU X-Ray, as Kaggle, Open-i or R2Gen gives it
    r2gen_split: bool = True  # use the split of `annotation.json` when that file is there
    split_seed: int = 0  # the seed of the 70/10/20 split that is used otherwise
    # Where the target `download_iu_xray` finds the archives.
    download_url: HttpUrl = HttpUrl("https://openi.nlm.nih.gov/imgs/collections/")


Share = Annotated[float, Field(ge=0, le=1)]
Column = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None
PatientPrefix = Annotated[str, StringConstraints(pattern=r"^p\d+$")]


class MimicSettings(DatasetSettings):
    layout: Literal["mimic_cxr"] = "mimic_cxr"  # MIMIC-CXR and MIMIC-CXR-JPG
    shards: Shards = 128
    second_root: Path | None = None  # the other download, when MIMIC-CXR and MIMIC-CXR-JPG lie apart
    images: Literal["auto", "jpeg", "dicom"] = "auto"  # which files are read; `auto` takes JPEG if there is any
    # Starts of the patients' folder names to keep: `p10` is about a tenth, `p100` a hundredth.
    subset: Annotated[tuple[PatientPrefix, ...], BeforeValidator(listed)] = ()

    def other_paths(self) -> tuple[Path, ...]:
        return (self.second_root.expanduser(),) if self.second_root else ()


class ChexpertSettings(DatasetSettings):
    layout: Literal["chexpert"] = "chexpert"  # CheXpert, which has labels and no reports
    shards: Shards = 64


class ChexpertPlusSettings(DatasetSettings):
    layout: Literal["chexpert_plus"] = "chexpert_plus"  # CheXpert Plus
    shards: Shards = 128
    # Which files are read; `auto` takes the format that most patients have.
    images: Literal["auto", "png", "dicom", "jpeg"] = "auto"
    partial: bool = False  # leave out the patients who were not downloaded
    split_seed: NonNegativeInt = 0  # the seed that draws validation and further test patients
    # The share of the published training patients that becomes validation.
    val_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.02
    # The share of the published training patients that is added to the test split.
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0


AttributeName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
DateOrder = Literal["dmy", "mdy", "ymd"]


class FolderColumns(Section):
    """What the user's sheet calls each of its columns. One that is named here must be there, and null is not read.

    Any other is read if the sheet has it under its standard name.
    """

    path: Column = "path"  # an image, or a folder of images, relative to the root
    accession: Column = "accession"  # the accession number, which joins rows to images when there is no `path`
    patient_id: Column = "patient_id"  # the patient; without it, the DICOM header's
    study_id: Column = "study_id"  # the study; without it, the accession number, or else one study for each path
    report: Column = "report"  # free text with section headers
    findings: Column = "findings"  # the findings, which beat those in `report`
    impression: Column = "impression"  # the impression, which beats that in `report`
    indication: Column = "indication"  # the indication, which beats that in `report`
    history: Column = "history"  # the history, which beats that in `report`
    view: Column = "view"  # the view of the row's images; without it, the DICOM header's
    split: Column = "split"  # `train`, `val` or `test`; without it, patients are split at random
    study_date: Column = "study_date"  # the date, with or without the time; without it, the DICOM header's
    study_time: Column = "study_time"  # the time of day
    report_type: Column = "report_type"  # marks a row as an addendum, where its text does not
    sex: Column = "sex"  # the patient's sex, for a table's `by`; without it, the DICOM header's
    age: Column = "age"  # the age at the study, which gives `age_band`; without it, the DICOM header's
    site: Column = "site"  # the hospital; without it, the DICOM header's institution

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
    layout: Literal["folder"] = "folder"  # your own images, with one sheet of reports
    guess_views: bool = True  # guess missing views from the pixels; otherwise the first file by name is the frontal
    reports: Path = Path("reports.csv")  # a CSV file or a workbook, inside the root or by its absolute path
    columns: FolderColumns = FolderColumns()  # your sheet's name for each column; null ignores a column
    # Further columns of your sheet that a table's `by` can name.
    attributes: Annotated[tuple[AttributeName, ...], BeforeValidator(listed)] = ()
    path_prefix: str = ""  # what stands for the root at the start of the sheet's paths, such as `D:\export`
    date_order: DateOrder | None = None  # the order of day, month and year, if no date in the sheet shows it
    addenda: Literal["apart", "impression"] = "apart"  # `impression` appends an addendum's row to the impression
    # Further words that mark a row as an addendum.
    addendum_words: tuple[Annotated[str, StringConstraints(pattern=r"\w")], ...] = ()
    # Study ids or accession numbers to leave out, or a file of them or of patient ids.
    exclude: Path | tuple[str, ...] = ()
    radiographs_only: bool = True  # leave out other modalities, dose sheets, forms, captures and raw detector data
    chest_only: bool = True  # leave out images whose DICOM header names a part far from the chest
    # The DICOM modalities to keep; digitised films and files without a modality stay too.
    modalities: Annotated[tuple[str, ...], BeforeValidator(listed)] = ("CR", "DX", "DR", "RG", "XR")
    test_only: bool = False  # make every study a test study, for a model trained elsewhere
    split_seed: NonNegativeInt = 0  # the seed of the random split
    val_share: Share = 0.1  # the share of patients for validation, without a column `split`
    test_share: Share = 0.2  # the share of patients for testing, without a column `split`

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
        if "study_id" in self.attributes or len(set(self.attributes)) < len(self.attributes):
            raise ValueError("list each of `attributes` once, and leave out `study_id`")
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
LAYOUTS = [kind.model_fields["layout"].default for kind in get_args(get_args(AnyDataset)[0])]
