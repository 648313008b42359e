"""Joins the catalogue with what decoding and section extraction found, and accounts for all that is left out."""

from collections import defaultdict

import polars as pl

from cxr_curriculum.datasets.catalogue import SECTIONS, Catalogue
from cxr_curriculum.imaging.symmetry import guess_views

STUDY_COLUMNS = ("study_id", "patient_id", "split", *SECTIONS, "tags")
IMAGE_COLUMNS = ("image_id", "study_id", "view", "view_guessed", "path", "member", "height", "width", "notes")
DECODED_COLUMNS = ("image_id", "problem", "height", "width", "header_view", "symmetry", "notes")


def assemble(catalogue: Catalogue, decoded: pl.DataFrame, guess: bool) -> Catalogue:
    """The catalogue's studies have their sections and a `problem` column; `decoded` has a row for each image."""
    images = catalogue.images.join(decoded, on="image_id", how="left", maintain_order="left")
    lost, images = images.filter(pl.col("problem").is_not_null()), images.filter(pl.col("problem").is_null())

    labelled = [] if catalogue.labels is None else catalogue.labels["study_id"]
    no_text = pl.col("findings").is_null() & pl.col("impression").is_null()
    studies = catalogue.studies.with_columns(
        problem=pl.coalesce(
            "problem",
            pl.when(~_among(images["study_id"])).then(pl.lit("study has no readable image")),
            # Given labels can still teach the encoder; without them, an empty report would pass for a normal one.
            pl.when(no_text & ~_among(labelled)).then(pl.lit("report has neither findings nor impression")),
        )
    )
    dropped, studies = studies.filter(pl.col("problem").is_not_null()), studies.filter(pl.col("problem").is_null())
    kept = _among(studies["study_id"])
    exclusions = [
        catalogue.exclusions,
        lost.select(id="image_id", reason="problem"),
        dropped.select(id="study_id", reason="problem"),
    ]
    return Catalogue(
        studies.select(STUDY_COLUMNS),
        _with_views(images.filter(kept), guess).select(IMAGE_COLUMNS),
        None if catalogue.labels is None else catalogue.labels.filter(kept),
        pl.concat(exclusions),
    )


def _among(study_ids: pl.Series | list[str]) -> pl.Expr:
    return pl.col("study_id").is_in(pl.Series(study_ids, dtype=pl.String).implode())


def _with_views(images: pl.DataFrame, guess: bool) -> pl.DataFrame:
    """A view comes from the dataset's tables, else from the DICOM header, else perhaps from a guess."""
    listed = pl.col("view").str.strip_chars().str.to_uppercase().replace("", None)
    images = images.with_columns(view=pl.coalesce(listed, "header_view"))
    wanted = (pl.col("view").is_null() & (pl.col("guess_view") | guess)).any().over("study_id")
    rows_by_study = defaultdict(list)
    for row, study in images.with_row_index().filter(wanted).select("index", "study_id").iter_rows():
        rows_by_study[study].append(row)
    views, symmetries = images["view"].to_list(), images["symmetry"].to_list()
    for rows in rows_by_study.values():
        guesses = guess_views([views[row] for row in rows], [symmetries[row] for row in rows])
        for row, view in zip(rows, guesses, strict=True):
            views[row] = view
    filled = pl.Series(views, dtype=pl.String)
    return images.with_columns(view=filled, view_guessed=pl.col("view_guessed") | pl.col("view").ne_missing(filled))
