"""Counts that describe an ingested dataset. These tables hold no id, and of the reports only unknown headers."""

import polars as pl

from cxr_curriculum.data.catalogue import SECTIONS, SPLITS
from cxr_curriculum.data.observations import NEGATIVE, OBSERVATIONS, POSITIVE, UNCERTAIN
from cxr_curriculum.data.text.sections import NO_SECTION, UNKNOWN_HEADER

_SPLIT = pl.col("split").cast(pl.Enum(SPLITS))
MOST_HEADERS = 50
_WORD = r"[\p{L}\p{N}]+"


def count_splits(studies: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    sizes = studies.join(images.group_by("study_id").len("images"), on="study_id")
    counts = sizes.group_by(_SPLIT).agg(
        patients=pl.col("patient_id").n_unique(), studies=pl.len(), images=pl.sum("images")
    )
    return counts.sort("split")


def count_views(studies: pl.DataFrame, images: pl.DataFrame) -> pl.DataFrame:
    """Images of each view in each split, and how many of those views were guessed."""
    images = images.join(studies.select("study_id", "split"), on="study_id")
    counts = images.group_by(pl.col("view").fill_null("unknown")).agg(
        *_by_split(pl.col("study_id").is_not_null()), images=pl.len(), guessed=pl.sum("view_guessed")
    )
    return counts.sort("images", "view", descending=[True, False])


def count_sections(studies: pl.DataFrame) -> pl.DataFrame:
    """Studies in each split that have a section."""
    findings, impression = pl.col("findings").is_not_null(), pl.col("impression").is_not_null()
    kinds = {section: pl.col(section).is_not_null() for section in SECTIONS}
    kinds |= {"findings and impression": findings & impression, "neither of the two": ~findings & ~impression}
    return pl.concat(
        studies.select(pl.lit(name).alias("section"), *_by_split(has), studies=has.sum()) for name, has in kinds.items()
    )


def count_unknown_headers(sections: pl.DataFrame) -> pl.DataFrame:
    """The commonest unknown headers in a table of `with_sections`, which still has the studies that lack known ones."""
    found = sections["unknown_headers"].to_list() if "unknown_headers" in sections else []
    headers = pl.DataFrame([header for own in found for header in own or ()], schema=UNKNOWN_HEADER)
    counts = headers.group_by("header", "text_is_in").len("studies")
    return counts.sort("studies", "header", "text_is_in", descending=[True, False, False]).head(MOST_HEADERS)


def header_advice(sections: pl.DataFrame) -> str:
    """A sentence to add to a message about missing sections; empty if no text was lost under a header."""
    lost = count_unknown_headers(sections).filter(text_is_in=NO_SECTION).head(5)
    listed = ", ".join(f"{header} ({count:,})" for header, _, count in lost.iter_rows())
    return listed and f" Text is left out under headers that `section_headers` does not name: {listed}."


def count_image_notes(images: pl.DataFrame) -> pl.DataFrame:
    notes = pl.Series("note", [note for text in images["notes"].drop_nulls() for note in text.split("; ")], pl.String)
    return notes.value_counts(name="images").sort("images", "note", descending=[True, False])


def count_exclusions(exclusions: pl.DataFrame) -> pl.DataFrame:
    return exclusions.group_by("reason").len("count").sort("count", "reason", descending=[True, False])


def label_prevalence(studies: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """Counts each observation's labels by split. Prevalence is the share of a split's studies that are positive."""
    labelled = studies.select("study_id", _SPLIT).join(labels, on="study_id", how="left")
    values = {"positive": POSITIVE, "uncertain": UNCERTAIN, "negative": NEGATIVE}
    return pl.concat(
        labelled.group_by("split")
        .agg(**{kind: (pl.col(name) == value).sum() for kind, value in values.items()}, studies=pl.len())
        .select(pl.lit(name).alias("observation"), pl.all(), prevalence=pl.col("positive") / pl.col("studies"))
        .sort("split")
        for name in OBSERVATIONS
    )


def report_lengths(studies: pl.DataFrame) -> pl.DataFrame:
    """Words in each section, over the studies that have it."""
    words = pl.col("words")
    quantiles = {name: words.quantile(share) for name, share in (("p5", 0.05), ("p95", 0.95))}
    return pl.concat(
        studies.select(_SPLIT, words=pl.col(section).str.count_matches(_WORD))
        .drop_nulls()
        .group_by("split")
        .agg(studies=pl.len(), mean=words.mean(), median=words.median(), **quantiles, longest=words.max())
        .select(pl.lit(section).alias("section"), pl.all())
        .sort("split")
        for section in SECTIONS
    )


def repeated_reports(studies: pl.DataFrame) -> pl.DataFrame:
    """Held-out reports whose words, in order, are also a training report's. Copying scores full marks on these."""
    findings, impression = _plain("findings"), _plain("impression")
    both = pl.concat_str(findings.fill_null(""), impression.fill_null(""), separator="|").replace("|", None)
    seen = pl.col("text").is_in(pl.col("text").filter(pl.col("split") == "train").implode())
    return pl.concat(
        studies.select(_SPLIT, text=text)
        .drop_nulls()
        .with_columns(seen=seen)
        .filter(pl.col("split") != "train")
        .group_by("split")
        .agg(studies=pl.len(), also_in_training=pl.sum("seen"), share=pl.mean("seen"))
        .select(pl.lit(name).alias("section"), pl.all())
        .sort("split")
        for name, text in (("findings", findings), ("impression", impression), ("both", both))
    )


def _plain(section: str) -> pl.Expr:
    return pl.col(section).str.to_lowercase().str.replace_all(r"[^\p{L}\p{N}]+", " ").str.strip_chars()


def _by_split(condition: pl.Expr) -> list[pl.Expr]:
    return [(condition & (pl.col("split") == split)).sum().alias(split) for split in SPLITS]
