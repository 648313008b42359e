"""A quick trial of a dataset for `cxr check`: all of its tables, and a sample of its images."""

from collections import Counter
from importlib import import_module
from pathlib import Path

from cxr_curriculum.datasets.catalogue import Catalogue
from cxr_curriculum.datasets.shards import decode_shard
from cxr_curriculum.errors import UserError
from cxr_curriculum.settings.layouts import AnyDataset

SAMPLE_IMAGES = 20


def try_dataset(root: Path, settings: AnyDataset) -> str | None:
    """A warning if some of the sampled images cannot be decoded; UserError if none can, or if a table is wrong."""
    catalogue: Catalogue = import_module(f"cxr_curriculum.datasets.{settings.layout}").read_catalogue(root, settings)
    sample = catalogue.images.sample(min(SAMPLE_IMAGES, len(catalogue.images)), seed=0)
    if sample.is_empty():
        raise UserError(f"{root} lists no study with an image. Check the dataset's settings under `datasets`.")
    rows = decode_shard(root, sample.select("image_id", "path", "member").rows(), settings.pixel_recipe)
    problems = Counter(row["problem"] for row in rows if row.get("problem"))
    causes = "; ".join(f"{problem} ({count})" for problem, count in problems.most_common())
    message = f"{problems.total()} of {len(sample)} sampled images under {root} cannot be read: {causes}."
    if problems.total() == len(sample):
        raise UserError(f"{message} Check that the download or export is complete.")
    return message if problems else None
