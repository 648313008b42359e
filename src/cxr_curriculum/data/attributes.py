"""What tables split the test studies by: sex, age band, view, site, and further columns of the user's sheet.

A layout adds them to its catalogue with `with_attributes`. They stay out of studies.parquet, so no model reads them.
"""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.imaging.views import LATERAL_VIEWS, cmcl_pair, view_code

log = logging.getLogger(__name__)

STANDARD = ("sex", "age_band", "view", "site")
PREFIX = "attribute:"  # of their columns in a catalogue's studies
AGE_BANDS = ("0-19", "20-39", "40-59", "60-79", "80+")
BAND_YEARS, OLDEST = 20, 125

_UNKNOWN = re.compile(r"(?i)unknown|unk|unspecified|n/?a|nan|null|not (known|stated|recorded|specified)|[-–?.]+")
_SEXES = {
    **dict.fromkeys(("f", "female", "woman", "w", "weiblich"), "female"),
    **dict.fromkeys(("m", "male", "man", "männlich"), "male"),
    **dict.fromkeys(("o", "other", "x", "diverse", "divers", "intersex", "non-binary", "nonbinary"), "other"),
}
_NUMBER = r"(\d{1,3}(?:[.,]\d+)?)"
_YEARS = r"(?: ?-?(?:y|yrs?|years?|j|jahre?)(?:[ ./-]*o(?:ld)?)?\.?)?"
_MONTHS = r"(?:mo|mos|mths?|months?)"
_AGE = re.compile(rf"{_NUMBER}{_YEARS}(?:(?<=\D),? ?\d+ ?(?:m|{_MONTHS}))?")
_RANGE = re.compile(rf"{_NUMBER} ?(?:-|–|to) ?{_NUMBER}{_YEARS}")
_AT_LEAST = re.compile(rf"(?:>=?|≥|over) ?{_NUMBER}{_YEARS}|{_NUMBER} ?\+{_YEARS}")
# DICOM writes months as 006M. A bare 45M may as well be a man of 45.
_IN_MONTHS = re.compile(rf"(\d{{3}})m|{_NUMBER} ?{_MONTHS}")
_INFANT = re.compile(rf"{_NUMBER} ?(?:d|days?|w|wks?|weeks?)|< ?1{_YEARS}")


def sex_of(text: str) -> str | None:
    return _SEXES.get(text.casefold().rstrip("."))


def age_band_of(text: str) -> str | None:
    """The band of an age such as 45, 045Y, "45 years" or ">89". None for one that does not lie in a single band."""
    text = text.casefold()

    def numbers(pattern: re.Pattern[str]) -> list[float]:
        found = pattern.fullmatch(text)
        return [float(number.replace(",", ".")) for number in found.groups() if number] if found else []

    if _INFANT.fullmatch(text):
        return AGE_BANDS[0]
    years = numbers(_AGE) or numbers(_RANGE) or [months / 12 for months in numbers(_IN_MONTHS)]
    if least := numbers(_AT_LEAST):
        years = [*least, OLDEST]
    bands = {AGE_BANDS[min(int(age // BAND_YEARS), len(AGE_BANDS) - 1)] for age in years}
    return bands.pop() if len(bands) == 1 and max(years) <= OLDEST else None


_READERS: dict[str, tuple[str, Callable[[str], str | None], str]] = {
    "sex": ("sex", sex_of, "F, M or other"),
    "age": ("age_band", age_band_of, "45, 045Y or 6 months"),
}


def _known(cells: pl.Series) -> pl.Series:
    cells = cells.cast(pl.String).str.normalize("NFKC").str.replace_all(r"\s+", " ").str.strip_chars()
    return cells.replace(["", *filter(_UNKNOWN.fullmatch, cells.drop_nulls().unique())], None)


def _one_spelling(cells: pl.Series) -> pl.Series:
    """Values that differ in letter case alone all get their commonest spelling."""
    counts = cells.drop_nulls().rename("text").value_counts().sort("count", "text", descending=[True, False])
    usual = counts.select(pl.first("text").over(pl.col("text").str.to_lowercase())).to_series()
    return cells.replace(counts["text"], usual)


def read_attributes(rows: pl.DataFrame, source: Path | str, own: Sequence[str] = ()) -> pl.DataFrame:
    """One row a study, from rows with `study_id` and any of `sex`, `age`, `site` and `line`.

    The columns named in `own` are under PREFIX. What cannot be read, or differs within a study, is unknown.
    """
    columns = {name: _known(rows[name]) for name in ("site", *(PREFIX + name for name in own)) if name in rows}
    for role, (name, read, examples) in _READERS.items():
        if role not in rows or name in own:
            continue
        cells = _known(rows[role].replace(["U", "u"], None) if role == "sex" else rows[role])
        meanings = {text: read(text) for text in cells.drop_nulls().unique()}
        columns[name] = cells.replace_strict(meanings, default=None, return_dtype=pl.String)
        if len(unread := rows.filter(cells.is_not_null() & columns[name].is_null())):
            place = f"{source}, line {unread['line'].min()!s}" if "line" in rows else source
            message = "%s: the %s is not like %s, and counts as unknown (%d such values)."
            log.warning(message, place, role, examples, len(unread))
    named = {name.removeprefix(PREFIX): cells for name, cells in columns.items()}
    by_study = pl.DataFrame({"study_id": rows["study_id"], **named}).group_by("study_id", maintain_order=True)
    values = by_study.agg(pl.all().drop_nulls().unique().sort())
    for name in named:
        options = values[name]
        differs = options.list.eval(pl.element().str.to_lowercase()).list.n_unique() > 1
        if differs.any():
            log.warning(
                "%s: %d studies have two values for `%s`, which counts as unknown.", source, differs.sum(), name
            )
        values = values.with_columns(options.list.first().set(differs, None))
    return values


def with_attributes(catalogue: Catalogue, *sources: pl.DataFrame) -> Catalogue:
    """Adds tables from `read_attributes`. Of several that know an attribute of a study, the first counts."""
    studies = catalogue.studies
    for source in sources:
        known = studies.select("study_id").join(source, "study_id", "left", maintain_order="left").drop("study_id")
        for cells in known:
            name = PREFIX + cells.name
            studies = studies.with_columns(studies[name].fill_null(cells) if name in studies else cells.alias(name))
    return replace(catalogue, studies=studies)


def attribute_table(listed: pl.DataFrame, dataset: Catalogue) -> pl.DataFrame:
    """attributes.parquet, for the `dataset` that assembly made of the `listed` studies.

    A study's view is that of its first frontal image, if it has one. A guessed view is unknown.
    """
    views = {}
    for study, codes, guessed in dataset.images.group_by("study_id").agg("view", "view_guessed").iter_rows():
        codes = list(map(view_code, codes))
        first = cmcl_pair(codes)[0]
        views[study] = None if guessed[first] else "LATERAL" if codes[first] in LATERAL_VIEWS else codes[first]
    studies = dataset.studies.select("study_id").join(listed, "study_id", "left", maintain_order="left")
    columns = {"view": studies["study_id"].replace_strict(views, return_dtype=pl.String)}
    columns |= {name.removeprefix(PREFIX): studies[name] for name in studies.columns if name.startswith(PREFIX)}
    names = [name for name in STANDARD if name in columns and columns[name].count()]
    names += [name for name in columns if name not in STANDARD]
    return pl.DataFrame({"study_id": studies["study_id"], **{name: _one_spelling(columns[name]) for name in names}})
