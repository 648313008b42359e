"""The dataset summary as one Markdown page, with columns aligned so that it reads in a terminal too."""

import re
from collections.abc import Mapping

import polars as pl

HEADINGS = {
    "splits": ("Splits", "What was read."),
    "views": ("Views", "Images of each view. `guessed` counts those whose view the dataset does not give."),
    "sections": ("Sections", "Studies that have each section. CMCL needs findings; GIT-CXR, findings or impression."),
    "headers": (
        "Unknown headers",
        "The commonest, with the section that their text is in. Name under `section_headers` those that start one.",
    ),
    "notes": ("Notes on images", "These images are used all the same. `notes` in images.parquet marks each."),
    "exclusions": ("Exclusions", "Studies and files left out while reading. The dataset's exclusions.csv names each."),
    "labels": ("Label prevalence", "Share of studies that are positive. labels.csv has uncertain and negative too."),
    "lengths": ("Report lengths", "Words in each section, over the studies that have it."),
    "repeats": ("Reports that also occur in training", "The same words in order, whatever case and punctuation."),
}


def summary_page(dataset: str, tables: Mapping[str, pl.DataFrame], given_labels: int, labeller: str) -> str:
    """`given_labels` is the number of studies whose labels came with the dataset."""
    by_labeller = tables["splits"]["studies"].sum() - given_labels
    labels = tables["labels"].with_columns(_percent("prevalence"), pl.col("split").cast(pl.String))
    shown = {
        **tables,
        "labels": labels.pivot("split", index="observation", values="prevalence"),
        "repeats": tables["repeats"].with_columns(_percent("share")),
    }
    parts = [
        f"# Dataset summary: {dataset}",
        f"Labels came with the dataset for {given_labels:,} studies, and from `{labeller}` for {by_labeller:,}.",
    ]
    for name, (heading, note) in HEADINGS.items():
        if name in shown:
            parts += [f"## {heading}", note, _markdown(shown[name]) if len(shown[name]) else "None."]
    return "\n\n".join(parts) + "\n"


def _percent(column: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(column)).round(1)).alias(column)


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{round(value, 1):,}".removesuffix(".0")
    # View codes and headers are the user's own text.
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(str(value).split()))


def _markdown(table: pl.DataFrame) -> str:
    columns = []
    for column in table:
        cells = [column.name.replace("_", " "), *map(_cell, column)]
        width = max(map(len, cells))
        if column.dtype.is_numeric() or cells[1].endswith("%"):
            columns.append([cells[0].rjust(width), ":".rjust(width, "-"), *(cell.rjust(width) for cell in cells[1:])])
        else:
            columns.append([cells[0].ljust(width), "-" * width, *(cell.ljust(width) for cell in cells[1:])])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
