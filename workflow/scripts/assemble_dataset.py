"""Write the dataset's tables: the studies and images that can be used, and why the others cannot."""

import logging
from pathlib import Path

import polars as pl

from cxr_curriculum.data.assembly import DECODED_COLUMNS, assemble
from cxr_curriculum.data.attributes import attribute_table
from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.imaging.decoded import UNIFORM
from cxr_curriculum.data.limits import REPORT_TOO_LONG
from cxr_curriculum.data.summary import header_advice
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table, write_csv, write_table

log = logging.getLogger(__name__)


def counted(reasons: pl.Series) -> str:
    counts = reasons.rename("reason").value_counts().sort("count", "reason", descending=[True, False])
    return "; ".join(f"{reason} ({count:,})" for reason, count in counts.iter_rows()) or "none"


def check_losses(listed: pl.DataFrame, decoded: pl.DataFrame, max_share: float, listing: Path) -> None:
    """The list of lost images is no output of the rule, since Snakemake deletes those of a job that fails."""
    lost = listed.join(decoded.drop_nulls("problem"), on="image_id", maintain_order="left")
    listing.unlink(missing_ok=True)
    if len(lost) > max_share * len(listed):
        write_csv(lost.select("path", "member", id="image_id", reason="problem"), listing)
        raise UserError(
            f"{len(lost):,} of {len(listed):,} images are lost, more than the {max_share:.1%} allowed: "
            f"{counted(lost['problem'])}. {listing} lists them. Restore the files (with `frozen` off), or raise "
            f"`datasets.{listing.parent.name}.max_lost_share`."
        )
    if len(lost):
        log.warning("%d of %d images are left out: %s.", len(lost), len(listed), counted(lost["problem"]))


class AssembleDataset(Task):
    sections: Path
    listed_images: Path
    listed_labels: Path
    listed_exclusions: Path
    shards: list[Path]
    guess_views: bool
    max_lost_share: float
    studies: Path
    images: Path
    labels: Path
    exclusions: Path
    attributes: Path


def main(task: AssembleDataset) -> None:
    listed = Catalogue(
        *map(read_table, (task.sections, task.listed_images, task.listed_labels, task.listed_exclusions))
    )
    decoded = pl.concat([read_table(shard, DECODED_COLUMNS) for shard in task.shards])
    check_losses(listed.images, decoded, task.max_lost_share, task.exclusions.with_name("lost_images.csv"))
    dataset = assemble(listed, decoded, task.shards, task.guess_views)
    left_out = counted(dataset.exclusions["reason"])
    if dataset.studies.is_empty():
        name = task.studies.parent.name
        remedy = "Check its files and its settings."
        if "neither findings" in left_out:
            remedy = "Name the reports' headers under `section_headers`, or set `columns.findings` in a folder layout."
            remedy += header_advice(listed.studies)
        elif "not a radiograph" in left_out:
            remedy = "If they are radiographs, set `radiographs_only: false`."
        raise UserError(f"No study of {name} can be used. Left out: {left_out}. {remedy}")
    assert dataset.labels is not None
    write_table(dataset.studies, task.studies)
    write_table(dataset.images, task.images)
    write_table(dataset.labels, task.labels)
    write_table(attribute_table(listed.studies, dataset), task.attributes)
    write_csv(dataset.exclusions, task.exclusions)
    if too_long := (dataset.exclusions["reason"] == REPORT_TOO_LONG).sum():
        log.warning("%d studies are left out: %s. %s names them.", too_long, REPORT_TOO_LONG, task.exclusions)
    if uniform := dataset.images["notes"].str.contains(UNIFORM, literal=True).sum():
        log.warning("%d images are nearly uniform, and are used. `notes` in %s marks them.", uniform, task.images)
    log.info("Studies: %s. Images: %d.", counted(dataset.studies["split"]), len(dataset.images))
    log.info("Left out: %s.", left_out)
    log.info(
        "Views guessed: %d. Notes: %s.",
        dataset.images["view_guessed"].sum(),
        counted(dataset.images["notes"].drop_nulls()),
    )
