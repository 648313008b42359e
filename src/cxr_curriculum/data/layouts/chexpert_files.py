"""What CheXpert shares: its images and their names with CheXpert Plus, and its label columns with MIMIC-CXR."""

import os
import re
from collections import defaultdict
from pathlib import Path

import polars as pl

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.reading.archives import ARCHIVE_SUFFIXES
from cxr_curriculum.data.reading.files import is_clutter
from cxr_curriculum.data.reading.sheets import refuse_rows
from cxr_curriculum.errors import UserError

SEARCH_DEPTH = 5  # as in chexpertplus/PNG/png_chexpert_plus_chunk_0/PNG/train
SAMPLED_PATIENTS = 20  # tell which formats a folder holds
_PATIENT = re.compile(r"patient\d+")
# The release's name before this is dropped, so that a renamed folder still works.
_IMAGE_PATH = (
    r"(?:^|/)(?<listed_path>(?:train|valid)/(?<patient_id>patient\d+)/(?<study>study\d+)/"
    r"(?<name>[^/]+)\.\w+)$"
)


class Download:
    """The folders of a CheXpert download. Patients' folders are searched for, as each packing puts them elsewhere."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = [root]  # and those below it, outermost first, down to but not including the patients'
        self.patients: dict[Path, list[str]] = defaultdict(list)  # by the folder that holds them
        for folder in self.folders:  # grows as it is read
            try:
                with os.scandir(folder) as entries:
                    names = sorted(entry.name for entry in entries if entry.is_dir() and not is_clutter(entry.name))
            except OSError as error:
                raise UserError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
            for name in names:
                if _PATIENT.fullmatch(name):
                    self.patients[folder].append(name)
                elif len(folder.parts) - len(root.parts) < SEARCH_DEPTH:
                    self.folders.append(folder / name)

    def files(self, *names: str) -> list[Path]:
        return [folder / name for folder in self.folders for name in names if (folder / name).is_file()]

    def holding(self, suffix: str) -> dict[str, list[str]]:
        """Each patient's places, relative to the root, among the folders that hold images of this format."""
        places = defaultdict(list)
        for folder, patients in self.patients.items():
            if any(any((folder / patient).glob(f"*/*{suffix}")) for patient in patients[:SAMPLED_PATIENTS]):
                place = folder.relative_to(self.root).as_posix()
                for patient in patients:
                    places[patient].append(f"{place}/{patient}".removeprefix("./"))
        return dict(places)

    def image_paths(self, images: pl.DataFrame, suffix: str) -> pl.Series:
        """The file of each row of `listed_images`, relative to the root. Null where the patient has no folder."""
        places, paths = self.holding(suffix), []
        for patient, study, name in images.select("patient_id", "study", "name").iter_rows():
            copies = [f"{place}/{study}/{name}{suffix}" for place in places.get(patient, ())]
            if len(copies) > 1:  # an archive may end in the middle of a patient
                copies = [path for path in copies if (self.root / path).is_file()] or copies
            paths.append(copies[0] if copies else None)
        return pl.Series("path", paths, pl.String)

    def check_unpacked(self) -> None:
        """Refuses a download that is still packed: its archives are far over the limits for reading one in place."""
        for path in (path for folder in self.folders for path in sorted(folder.glob("*"))):
            if path.name.lower().endswith(ARCHIVE_SUFFIXES) and "chexpert" in path.name.lower():
                raise UserError(f"{path} is still packed. Unpack it and the other archives of images where they are.")


def listed_images(sheet: pl.DataFrame, file: Path, path: str, side: str, projection: str) -> pl.DataFrame:
    """A sheet with `line` and the three named columns, with each image's ids, view and the parts of its path added."""
    parts = pl.col(path).str.replace_all("\\", "/", literal=True).str.extract_groups(_IMAGE_PATH)
    sheet = sheet.with_columns(parts=parts).unnest("parts")
    fault = f"{path} does not end like train/patient00001/study1/view1_frontal.jpg. Use the release's own file."
    refuse_rows(sheet, pl.col("listed_path").is_null(), file, fault)
    facing, direction = pl.col(side).str.to_uppercase(), pl.col(projection).str.to_uppercase()
    return sheet.with_columns(
        study_id=pl.concat_str("patient_id", "study", separator="_"),
        image_id=pl.concat_str("patient_id", "study", "name", separator="_"),
        # A few frontal images carry LL or RL there, which elsewhere would mean a lateral view.
        view=pl.when((facing == "FRONTAL") & direction.is_in(["AP", "PA"])).then(direction).otherwise(facing),
    )


def parse_labels(sheet: pl.DataFrame, path: Path) -> pl.DataFrame:
    """One row a study, from a sheet with `line`, `study_id` and the observations as text."""
    for name in OBSERVATIONS:
        # Spreadsheets in many countries save 1.0 as 1,0.
        number = pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
        is_wrong = pl.col(name).is_not_null() & ~number.is_in([1.0, 0.0, -1.0]).fill_null(False)
        refuse_rows(sheet, is_wrong, path, f"{name} must be 1, 0, -1 or empty. Correct that cell.")
        sheet = sheet.with_columns(number.cast(pl.Int8))
    labels = sheet.unique(["study_id", *OBSERVATIONS], keep="first", maintain_order=True)
    if len(again := labels.filter(~pl.col("study_id").is_first_distinct())):
        line, study = again.select("line", "study_id").row(0)
        raise UserError(f"{path}, line {line}: study {study} has other labels further up. Keep one set for each study.")
    return labels.select("study_id", *OBSERVATIONS)
