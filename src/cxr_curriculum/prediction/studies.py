"""The studies to write reports for, from a folder, a sheet or ReXrank's JSON. No image is decoded here."""

import logging
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from cxr_curriculum.data.catalogue import EXCLUSION_SCHEMA, SECTIONS, Catalogue, excluded, with_addenda
from cxr_curriculum.data.imaging.views import view_code
from cxr_curriculum.data.layouts.folder import catalogue_of
from cxr_curriculum.data.layouts.folder_files import FileTree
from cxr_curriculum.data.layouts.folder_sheet import SHEET_SUFFIXES, find_sheet, plain_path, read_rows
from cxr_curriculum.data.priors import previous_studies
from cxr_curriculum.data.reading.sheets import read_text
from cxr_curriculum.data.settings import FolderColumns, FolderSettings
from cxr_curriculum.data.text.sections import with_sections
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.documents import parse_json

log = logging.getLogger(__name__)
MAX_LOOSE_IMAGES = 6  # a folder with more is unlikely to be one study
_INDICATION = re.compile(r"Indication:(.*?)(?:Comparison:|$)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Study:
    """`views` has a code such as PA or LATERAL, or None, for each image. It beats the DICOM headers."""

    images: Sequence[str | Path]
    context: str = ""
    views: Sequence[str | None] = ()
    guess_views: bool = False
    may_be_pages: Sequence[bool] = ()  # those that are passed over if they look like a page of text
    prior: "Study | None" = None  # the patient's previous study, for a model that reads one
    report: str = ""  # read only where this study is another's `prior`


@dataclass(frozen=True)
class StudyList:
    root: Path
    studies: dict[str, Study]
    reports: pl.DataFrame  # a row a study, as in studies.parquet
    exclusions: pl.DataFrame
    entries: dict[str, Any] | None = None  # ReXrank's JSON as it was given

    def with_priors(self) -> "StudyList":
        """Each study with the latest earlier one of its patient, if that is listed too."""
        studies = dict(self.studies)
        listed = self.reports.filter(pl.col("study_id").is_in(list(studies)))
        for study, prior, report in previous_studies(listed).iter_rows():
            studies[study] = replace(studies[study], prior=replace(self.studies[prior], report=report or ""))
        if not any(study.prior for study in studies.values()):
            log.warning("This model reads a previous study, and none is listed. It needs patient ids and dates.")
        return replace(self, studies=studies)


def read_studies(path: Path, root: Path | None, settings: FolderSettings, outputs: Sequence[Path] = ()) -> StudyList:
    """Lists the studies. Images lie under `root`, by default the folder itself or the file's. Skips `outputs`."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder of images, a sheet or ReXrank's JSON.")
    if root and not root.is_dir():
        raise UserError(f"{root} is not a folder. Give the folder that the images' paths start in.")
    if path.is_dir():
        root = root or path
        named = "reports" in settings.model_fields_set
        sheet = find_sheet(path, settings, "reports") if named else _sheet_in(path, outputs)
    else:
        root, sheet = root or path.parent, path
    if sheet and sheet.resolve() in map(Path.resolve, outputs):
        raise UserError(f"{sheet} lists the studies, and would be overwritten. Name another file for the output.")
    if sheet and sheet.name.lower().endswith((".json", ".json.gz")):
        return _from_rexrank(sheet, root, settings)
    others = [root / file for file in settings.files().values()]
    tree = FileTree(root, without=[*others, *outputs, *filter(None, [sheet])])
    tree.check_has_images()
    rows, keyless = read_rows(sheet, settings, reported=False) if sheet else (_rows_of(tree), excluded([], ""))
    return _listing(root, catalogue_of(rows, keyless, tree, sheet or root, settings), settings)


def _sheet_in(folder: Path, outputs: Sequence[Path]) -> Path | None:
    own = {output.resolve() for output in outputs}
    sheets = [file for file in sorted(folder.iterdir()) if file.suffix.lower() in SHEET_SUFFIXES]
    standard = [file for file in sheets if file.name.lower().startswith("reports.") and file.name.count(".") <= 2]
    if len(standard) > 1:
        raise UserError(f"{folder} holds both {standard[0].name} and {standard[1].name}. Give one as --studies.")
    if not standard and any(file.resolve() not in own for file in sheets):
        log.warning("%s has a sheet that is not called reports.csv. To use it, give it as --studies.", folder)
    return standard[0] if standard else None


def _rows_of(tree: FileTree) -> pl.DataFrame:
    """Rows for a folder without a sheet. A study is what its DICOM headers say, else a subfolder, else one file."""
    files = {path: file for path in tree.paths if (file := tree.describe(path)).is_image}
    named = {path: file.accession or file.study_uid for path, file in files.items()}
    loose = Counter(folder for path, name in named.items() if not name and (folder := posixpath.dirname(path)))
    for folder, count in loose.most_common(1):
        if count > MAX_LOOSE_IMAGES:
            raise UserError(
                f"{tree.root / folder} holds {count} images, and nothing tells their studies apart. List them in a "
                "sheet with `path` and `study_id`, or give that folder as --studies if each is a study."
            )
    ids = [name or posixpath.dirname(path) or path for path, name in named.items()]
    rows = pl.DataFrame({"path": list(map(plain_path, named)), "study_id": ids})
    absent = (pl.lit(None, pl.String).alias(role) for role in FolderColumns.model_fields if role not in rows)
    return rows.with_columns(*absent, line=pl.int_range(1, pl.len() + 1))


def _listing(
    root: Path, catalogue: Catalogue, settings: FolderSettings, entries: dict[str, Any] | None = None
) -> StudyList:
    reports = with_addenda(with_sections(catalogue.studies, settings.section_headers))
    contexts = reports.select(
        "study_id", context=pl.concat_str("history", "indication", separator=" ", ignore_nulls=True)
    )
    images = catalogue.images.group_by("study_id").agg("path", "view", "may_be_page")
    studies = {
        study: Study([root / path for path in paths], context or "", views, settings.guess_views, pages)
        for study, context, paths, views, pages in contexts.join(images, "study_id", maintain_order="left").iter_rows()
    }
    return StudyList(root, studies, reports, catalogue.exclusions, entries)


def text_of(entry: dict[str, Any], field: str) -> str | None:
    """An entry's field if it is text, else None: ReXrank's files have NaN for a missing text."""
    return value.encode(errors="replace").decode() if isinstance(value := entry.get(field), str) else None


def _rexrank_images(entry: object) -> dict[str, str | None]:
    """Paths and their views, the key image first. Empty if the entry names none."""
    if not isinstance(entry, dict):
        return {}
    key, paths, views = text_of(entry, "key_image_path"), entry.get("image_path") or [], entry.get("frontal_lateral")
    paths = paths if isinstance(paths, list) else [paths]
    if not all(isinstance(path, str) and path.isprintable() for path in paths):
        return {}
    views = views if isinstance(views, list) and len(views) == len(paths) else [None] * len(paths)
    images = {path: view_code(view) if isinstance(view, str) else None for path, view in zip(paths, views, strict=True)}
    return {key: "FRONTAL"} | {path: view for path, view in images.items() if path != key} if key else images


def _located(path: str, root: Path) -> str:
    """An image's path. ReXrank's script puts the root before it as text, so a leading slash need not be absolute."""
    path = plain_path(path)
    return path.lstrip("/") if (root / path.lstrip("/")).exists() else path


def _from_rexrank(path: Path, root: Path, settings: FolderSettings) -> StudyList:
    entries = parse_json(read_text(path, settings.encoding), path, unique_keys=True)
    found = {study: _rexrank_images(entry) for study, entry in entries.items()} if isinstance(entries, dict) else {}
    if not any(found.values()):
        raise UserError(f'{path} is not in ReXrank\'s form. Give {{"STUDY": {{"image_path": ["FILE", …]}}, …}}.')
    studies, images, faulty = [], [], []
    for study, views in found.items():
        if not views:
            faulty.append({"id": study, "reason": "entry has no image_path that lists files"})
            continue
        context = text_of(entries[study], "context") or ""
        sections = {name: text_of(entries[study], f"section_{name}") for name in SECTIONS}
        sections["indication"] = match[1] if (match := _INDICATION.search(context)) else context
        studies.append({"study_id": study, "patient_id": study, "split": "test", **sections})
        images += [
            {"image_id": f"{study}\0{file}", "study_id": study, "path": _located(file, root), "view": view}
            for file, view in views.items()
        ]
    if not any((root / str(image["path"])).exists() for image in images):
        raise UserError(f"{path}: none of its images is under {root}. Give the folder that their paths start in.")
    return _listing(
        root, Catalogue.of(studies, images, None, pl.DataFrame(faulty, EXCLUSION_SCHEMA)), settings, entries
    )
