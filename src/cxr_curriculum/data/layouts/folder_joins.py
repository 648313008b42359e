"""Joins the rows of a `folder` dataset to its files."""

import logging
import posixpath
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import excluded
from cxr_curriculum.data.imaging.views import view_code
from cxr_curriculum.data.layouts.folder_files import FileTree
from cxr_curriculum.data.layouts.folder_sheet import as_number, first_clash, joins_by_accession, plain_path
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)

_MATCH_SCHEMA = {"path": pl.String, "study_id": pl.String, "view": pl.String, "line": pl.Int64}
Match = tuple[str, str, str | None, int]
PATHS_TRIED = 20  # in the search for why none exists


def join_images(
    rows: pl.DataFrame, tree: FileTree, sheet: Path, settings: FolderSettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The images, in the order of their studies and paths, and exclusions for the other files."""
    names = _Names(tree, settings.path_prefix)
    if not joins_by_accession(rows, settings.columns):
        return _tables(_by_path(rows, names, sheet), tree, sheet)
    if matches := _by_accession(rows, names, sheet):
        return _tables(matches, tree, sheet)
    if any(names.files(name) for name in rows["path"].drop_nulls()):
        log.warning("%s: no image bears one of its accession numbers, so its paths name the images.", sheet)
        return _tables(_by_path(rows, names, sheet), tree, sheet)
    if not set(rows["accession"]).isdisjoint(part for path in tree.paths for part in _parts(path)):
        raise UserError(
            f"{sheet}: its accession numbers name files or folders under {tree.root}, but the DICOM headers there hold "
            "other ones, as after anonymising. Join by `columns.path`, which may be the same column."
        )
    raise UserError(
        f"{sheet}: none of its accession numbers is in a DICOM header under {tree.root}, or names an image or a "
        "folder there. Check `root` and `columns.accession`, or join by `columns.path`."
    )


class _Names:
    """The files that a row means by a path: one, with or without its extension, or a folder's."""

    def __init__(self, tree: FileTree, prefix: str) -> None:
        self.tree = tree
        roots = (prefix, str(tree.root.absolute()), str(tree.root.resolve()))
        self.roots = [plain_path(root).rstrip("/") + "/" for root in roots if root]

    @cached_property
    def named(self) -> dict[str, list[str]]:
        return _files_by_name(self.tree)

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self.named:
            spellings[name.casefold()].append(name)
        return spellings

    def relative(self, name: str) -> str:
        name = next((name[len(root) :] for root in self.roots if name[: len(root)].lower() == root.lower()), name)
        # Windows ignores letter case, so its exports often disagree with the files.
        similar = self.spellings.get(name.casefold(), [])
        return similar[0] if name not in self.named and len(similar) == 1 else name

    def files(self, name: str) -> list[str]:
        return self.named.get(self.relative(name), [])

    def remedy(self, names: list[str]) -> str:
        """Advice for paths that match no file. Folders are counted and not named, since a name may be a patient's."""
        for name in names[:PATHS_TRIED]:
            parts = name.strip("/").split("/")
            for count in range(len(parts)):
                if self.files("/".join(parts[count:])):
                    start = f"the start of the paths, up to the end of their part {count}" if count else "/"
                    return f"The files are there without the paths' start: set `path_prefix` to {start}."
            if below := next((path for path in self.named if path.endswith(f"/{name}")), None):
                levels = below.count("/") - name.count("/")
                return f"The paths start {levels} folder level(s) further down: set `root` to that folder."
        return "Set `root` to the folder that the paths start in, or `columns.path` to the column that holds them."


def _by_path(rows: pl.DataFrame, names: _Names, sheet: Path) -> list[Match]:
    root, rows = names.tree.root, rows.drop_nulls("path")
    matches: list[Match] = []
    found_any = False
    for written, study, view, line in rows.select(list(_MATCH_SCHEMA)).iter_rows():
        name, paths = names.relative(written), names.files(written)
        if re.match(r"/|[A-Za-z]:/|\.\.(/|$)", name):
            raise UserError(f"{sheet}, line {line}: the path leads outside {root}. {names.remedy([name])}")
        found_any |= bool(paths)
        # A file that is named and absent stays listed: the decoder counts it as lost.
        images = [path for path in paths if path == name or names.tree.describe(path).is_image] if paths else [name]
        matches += [(path, study, view, line) for path in images]
    if not found_any:
        other = " To join by accession number, set `columns.path` to null." if rows["accession"].count() else ""
        raise UserError(f"{sheet}: none of its paths exists under {root}. {names.remedy(list(rows['path']))}{other}")
    return matches


def _by_accession(rows: pl.DataFrame, names: _Names, sheet: Path) -> list[Match]:
    """Matches rows to images by the accession number in a DICOM header, or else in a file's or folder's name."""
    rows = rows.drop_nulls("accession")
    wanted = set(rows["accession"])
    files_of = defaultdict(list)
    for path in names.tree.paths:
        if (description := names.tree.describe(path)).is_image:
            parts = _parts(path)
            named = [description.accession] if description.accession else sorted(wanted.intersection(parts))
            if len(named) > 1:
                raise UserError(
                    f"{sheet}: one image's path holds both the accession numbers {named[0]} and {named[1]}, so its "
                    "study is in doubt. Join by `columns.path`, naming each study's folder."
                )
            files_of[named[0] if named else parts[-1]].append(path)

    unclaimed = {as_number(accession): accession for accession in files_of if accession not in wanted}
    matches: list[Match] = []
    unplaced = []
    for accession, name, study, view, line in rows.select("accession", *_MATCH_SCHEMA).iter_rows():
        if accession not in files_of and (similar := unclaimed.get(as_number(accession))):
            if similar.casefold() != accession.casefold():
                raise UserError(
                    f"{sheet}, line {line}: no image has the accession number {accession}, but one has {similar}. "
                    "A spreadsheet may have changed it: export the file again with that column formatted as text."
                )
            accession = similar
        paths = files_of.get(accession, [])
        viewed = paths if len(paths) == 1 or not view else names.files(name) if name else []
        if paths and not viewed:
            unplaced.append(line)
        matches += [(path, study, view if path in viewed else None, line) for path in paths]
    if unplaced:
        log.warning(
            "%s: the view is not used in %d rows, first on line %d, whose accession number has several images. "
            "`columns.path` would tell which one is meant.",
            *(sheet, len(unplaced), unplaced[0]),
        )
    return matches


def _parts(path: str) -> list[str]:
    return posixpath.splitext(path)[0].split("/")


def _files_by_name(tree: FileTree) -> dict[str, list[str]]:
    """Files under each name that a row may use for them. A file's own name means that file alone."""
    files_named = defaultdict(list)
    for path in tree.paths:
        folder, extension = posixpath.splitext(plain_path(path))
        # The last part of a name such as 1.2.840.17 is no extension.
        if extension and not extension[1:].isdigit():
            files_named[folder].append(path)
        while folder := posixpath.dirname(folder):
            files_named[folder].append(path)
    return {**files_named, **{plain_path(path): [path] for path in tree.paths}}


def _tables(matches: list[Match], tree: FileTree, sheet: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    images = pl.DataFrame(matches, schema=_MATCH_SCHEMA, orient="row")
    images = images.with_columns(view=pl.Series([view_code(view) for view in images["view"]], dtype=pl.String))
    faults = {
        "study_id": "two studies. Keep one row, or set `columns.study_id` to a column that is the same in both",
        "view": "two views. Name a single image in each row under `columns.path`, or set `columns.view` to null",
    }
    for field, fault in faults.items():
        if lines := first_clash(images, "path", field):
            raise UserError(f"{sheet}, {lines}: one image has {fault}.")
    images = images.group_by("study_id", "path").agg(pl.col("view").drop_nulls().first()).sort("study_id", "path")
    used = set(images["path"])
    unused = {path: tree.describe(path).is_image for path in tree.paths if path not in used}
    exclusions = [
        excluded((path for path, is_image in unused.items() if is_image), "image matches no row"),
        excluded((path for path, is_image in unused.items() if not is_image), "file is not an image"),
    ]
    return images.with_columns(image_id="path"), pl.concat(exclusions)
