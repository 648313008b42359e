"""A quick trial of a dataset for `cxr check`: all of its tables, and a sample of its reports and images."""

from collections import Counter
from importlib import import_module
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import SPLITS, Catalogue
from cxr_curriculum.data.imaging.shards import decode_shard
from cxr_curriculum.data.settings import AnyDataset
from cxr_curriculum.data.summary import header_advice
from cxr_curriculum.data.text.sections import with_sections
from cxr_curriculum.errors import UserError

SAMPLE_IMAGES, SAMPLE_REPORTS = 20, 200


def try_dataset(root: Path, settings: AnyDataset) -> str | None:
    """A warning if some of the sampled images cannot be decoded; UserError if none can, or if a table is wrong."""
    catalogue: Catalogue = import_module(f"cxr_curriculum.data.layouts.{settings.layout}").read_catalogue(
        root, settings
    )
    warnings = [] if settings.layout == "chexpert" else _try_reports(root, catalogue.studies, settings)
    sample = catalogue.images.sample(min(SAMPLE_IMAGES, len(catalogue.images)), seed=0)
    if sample.is_empty():
        raise UserError(f"{root} lists no study with an image. Check the dataset's settings under `datasets`.")
    rows = decode_shard(root, sample.select("image_id", "path", "member").rows(), settings.pixel_recipe)
    problems = Counter(row["problem"] for row in rows if row.get("problem"))
    causes = "; ".join(f"{problem} ({count})" for problem, count in problems.most_common())
    message = f"{problems.total()} of {len(sample)} sampled images under {root} cannot be read: {causes}."
    if problems.total() == len(sample):
        raise UserError(f"{message} Check that the download or export is complete.")
    return " ".join([*warnings, message] if problems else warnings) or None


def _try_reports(root: Path, studies: pl.DataFrame, settings: AnyDataset) -> list[str]:
    sample = with_sections(studies.sample(min(SAMPLE_REPORTS, len(studies)), seed=0), settings.section_headers)
    if len(sample) and not sample["findings"].count() + sample["impression"].count():
        raise UserError(
            f"None of {len(sample)} sampled reports under {root} has findings or an impression. "
            "Name their headers under `section_headers`, or set `columns.findings` to a column of findings alone."
            f"{header_advice(sample)}"
        )
    warnings = [] if sample["findings"].count() else ["No sampled report has findings, which CMCL needs."]
    if empty := [split for split in SPLITS if split not in studies["split"]]:
        is_folder = settings.layout == "folder"
        remedy = " Check `test_only`, `val_share`, `test_share` and the column `split`." if is_folder else ""
        warnings.append(f"There is no {' and no '.join(empty)} study, so no table can be trained and tested.{remedy}")
    return warnings
