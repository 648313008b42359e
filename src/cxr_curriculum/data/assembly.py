"""Joins the catalogue with what decoding and section extraction found, and accounts for all that is left out."""

import logging
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import SECTIONS, Catalogue, among, with_addenda
from cxr_curriculum.data.imaging.pages import PAGE_PROBLEM
from cxr_curriculum.data.imaging.pixels import iter_pixels
from cxr_curriculum.data.imaging.view_guessing import central_symmetry, guess_views
from cxr_curriculum.data.leaks import Pixels, leaking_images
from cxr_curriculum.runtime.migrations.tables import with_time_columns

log = logging.getLogger(__name__)

STUDY_COLUMNS = ("study_id", "patient_id", "split", *SECTIONS, "tags", "addendum", "study_time", "study_order")
IMAGE_COLUMNS = ("image_id", "study_id", "view", "view_guessed", "path", "member", "height", "width", "notes")
DECODED_COLUMNS = ("image_id", "problem", "height", "width", "header_view", "notes")


def assemble(catalogue: Catalogue, decoded: pl.DataFrame, shards: Sequence[Path], guess: bool) -> Catalogue:
    """The dataset's final tables. The studies come with their sections and `problem`; `decoded` has a row an image."""
    images = catalogue.images.join(decoded, on="image_id", how="left", maintain_order="left")
    images = images.with_columns(problem=pl.coalesce("problem", PAGE_PROBLEM))
    lost, images = images.filter(pl.col("problem").is_not_null()), images.filter(pl.col("problem").is_null())

    labelled = pl.Series(dtype=pl.String) if catalogue.labels is None else catalogue.labels["study_id"]
    no_text = pl.col("findings").is_null() & pl.col("impression").is_null()
    studies = with_study_order(catalogue.studies).with_columns(
        problem=pl.coalesce(
            "problem",
            pl.when(~among(images["study_id"])).then(pl.lit("study has no readable image")),
            # Given labels can still teach the encoder; without them, an empty report would pass for a normal one.
            pl.when(no_text & ~among(labelled)).then(pl.lit("report has neither findings nor impression")),
        )
    )
    dropped, studies = studies.filter(pl.col("problem").is_not_null()), studies.filter(pl.col("problem").is_null())
    studies, leaks = _without_leaks(studies, images, iter_pixels(shards))
    kept = among(studies["study_id"])
    exclusions = [
        catalogue.exclusions,
        lost.select(id="image_id", reason="problem"),
        dropped.select(id="study_id", reason="problem"),
        leaks,
    ]
    return Catalogue(
        with_addenda(studies).select(STUDY_COLUMNS),
        _with_views(images.filter(kept), iter_pixels(shards), guess).select(IMAGE_COLUMNS),
        None if catalogue.labels is None else catalogue.labels.filter(kept),
        pl.concat(exclusions),
    )


def with_study_order(studies: pl.DataFrame) -> pl.DataFrame:
    """Fills `study_order` from `study_time` for the patients who have none.

    Studies of the same time share a place, since neither is known to be the earlier.
    """
    studies = with_time_columns(studies)
    order, by_time = pl.col("study_order"), pl.col("study_time").rank("dense").over("patient_id").cast(pl.Int32)
    return studies.with_columns(pl.when(order.count().over("patient_id") > 0).then(order).otherwise(by_time))


def _without_leaks(studies: pl.DataFrame, images: pl.DataFrame, pixels: Pixels) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Drops each whole study that shares an image with another split, as all of it tells of one examination."""
    placed = images.select("image_id", "study_id").join(
        studies.select("study_id", "split"), "study_id", maintain_order="left"
    )
    copies = leaking_images(placed, pixels)
    leaking = copies.unique("study_id", keep="first", maintain_order=True)
    for row in leaking.select("study_id", "split", "other_study", "other_split").iter_rows():
        log.info("Study %s (%s) has the same image as study %s (%s).", *row)
    if len(leaking):
        log.warning("%d studies are left out, as another split has the same image: see exclusions.csv.", len(leaking))
    exclusions = [
        copies.select(id="image_id", reason=pl.format("duplicate: the same image is in the {} split", "other_split")),
        leaking.select(id="study_id", reason=pl.format("study shares an image with the {} split", "other_split")),
    ]
    return studies.filter(~among(leaking["study_id"])), pl.concat(exclusions)


def _with_views(images: pl.DataFrame, pixels: Pixels, guess: bool) -> pl.DataFrame:
    """A view comes from the dataset's tables, else from the DICOM header, else perhaps from a guess."""
    listed = pl.col("view").str.strip_chars().str.to_uppercase().replace("", None)
    images = images.with_columns(view=pl.coalesce(listed, "header_view"))
    unknown = pl.col("view").is_null() & (pl.col("guess_view") | guess)
    unsure = images.filter(unknown.any().over("study_id"))
    if unsure.is_empty():
        return images
    wanted = set(unsure["image_id"])
    symmetries = {image: central_symmetry(array) for image, array in pixels if image in wanted}
    guesses: dict[str, str | None] = {}
    for _, ids, views in unsure.group_by("study_id").agg("image_id", "view").iter_rows():
        guesses.update(zip(ids, guess_views(views, [symmetries[image] for image in ids]), strict=True))
    guessed = pl.when(unknown).then(pl.col("image_id").replace_strict(guesses, default=None, return_dtype=pl.String))
    return images.with_columns(
        view=pl.coalesce("view", guessed), view_guessed=pl.col("view_guessed") | guessed.is_not_null()
    )
