"""Labels texts with the chosen labeller.

The labeller's module is loaded by name, so that a job which uses the rules neither imports torch nor reruns when
CheXbert's code changes. A rule whose script calls `label_texts` therefore adds `settings.module` to its code digest.
"""

import logging
from collections.abc import Sequence

import polars as pl

from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.text.sections import plain_report
from cxr_curriculum.labelling.language import has_foreign_sentence, is_foreign, language_of
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.registry import load

log = logging.getLogger(__name__)


def label_texts(texts: Sequence[str], settings: LabellerSettings) -> pl.DataFrame:
    """One row a text and one Int8 column an observation: 1, 0, -1 (uncertain) or null (not mentioned).

    A text that is not in English, or has only markup and signs, is null throughout.
    """
    row_of: dict[str, int] = {}
    rows = [row_of.setdefault(text.strip(), len(row_of)) for text in texts]
    log.info("Labelling %d texts, %d of them distinct, with %s.", len(rows), len(row_of), settings.name)
    reports = {text: plain_report(text) for text in row_of}
    readable = [text for text, report in reports.items() if not text or _is_readable(report)]
    made = load(f"{settings.module}:label_reports")([reports[text] for text in readable], settings) if readable else []
    # No Finding speaks for the whole report, so all of it must have been understood.
    labels_of = {
        text: (*row[:-1], None) if row[-1] and has_foreign_sentence(reports[text]) else row
        for text, row in zip(readable, made, strict=True)
    }
    labels = [labels_of.get(text, (None,) * len(OBSERVATIONS)) for text in row_of]
    distinct = pl.DataFrame(labels, schema=dict.fromkeys(OBSERVATIONS, pl.Int8), orient="row")
    return distinct.select(pl.all().gather(pl.Series(rows, dtype=pl.UInt32)))


def _is_readable(report: str) -> bool:
    return any(map(str.isalpha, report)) and not is_foreign(report)


def foreign_language(texts: pl.Series, labels: pl.DataFrame) -> pl.Series:
    """Each text's language: null for English, and for all others the name of their commonest language."""
    blank = labels.select(pl.all_horizontal(pl.col(OBSERVATIONS).is_null())).to_series()
    reports = {text: plain_report(text) for text in texts.filter(blank).drop_nulls().unique(maintain_order=True)}
    foreign = {text: report for text, report in reports.items() if is_foreign(report)}
    name = language_of(foreign.values()) if foreign else None
    return pl.Series("language", [name if text in foreign else None for text in texts], pl.String)


def warn_of_foreign(texts: pl.Series, labels: pl.DataFrame) -> None:
    if len(names := foreign_language(texts, labels).drop_nulls()):
        log.warning(
            "%d of %d reports seem to be in %s, and the labellers read English only. Their labels stay blank. "
            "Translate them, or give your dataset labels of its own.",
            *(len(names), len(texts), names[0]),
        )


def report_text(findings: str | None, impression: str | None) -> str:
    # Without a full stop between the sections, a last "no effusion" would also deny the impression's first words.
    sections = [section.strip() for section in (findings, impression) if section and section.strip()]
    return "\n".join(section if section.endswith(".") else f"{section}." for section in sections)


def label_studies(studies: pl.DataFrame, given: pl.DataFrame, settings: LabellerSettings) -> pl.DataFrame:
    """`study_id` and the 14 observations, in the order of `studies`.

    A study in `given` keeps those labels. One with neither labels nor text is blank throughout: it is unknown,
    which is not the same as No Finding. The labeller is loaded only if some study needs it.
    """
    rest = studies.join(given, on="study_id", how="anti")
    reports = pl.Series(
        [report_text(*sections) for sections in rest.select("findings", "impression").rows()], dtype=pl.String
    )
    has_text = reports != ""
    made = rest.filter(has_text).select("study_id").hstack(label_texts(reports.filter(has_text).to_list(), settings))
    warn_of_foreign(reports.filter(has_text), made)
    log.info(
        "%d studies have the dataset's own labels, %d the labeller's, and %d have neither labels nor text.",
        *(studies.height - rest.height, made.height, rest.height - made.height),
    )
    labels = pl.concat([given.select("study_id", pl.col(OBSERVATIONS).cast(pl.Int8)), made])
    return studies.select("study_id").join(labels, on="study_id", how="left", maintain_order="left", validate="m:1")
