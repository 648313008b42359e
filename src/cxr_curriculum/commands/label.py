"""`cxr label`: the 14 observations for anybody's reports."""

import logging
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cxr_curriculum.data.limits import MAX_REPORT_CHARACTERS, REPORT_TOO_LONG
from cxr_curriculum.data.observations import ABNORMAL, NO_FINDING, POSITIVE
from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.settings import LABELLERS, LabellerSettings

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

ID_COLUMNS = ("id", "study_id")
TEXT_COLUMNS = ("text", "Report Impression")  # the second is CheXbert's
OTHER_TEXT_COLUMNS = ("report", "reports", "findings", "impression")
_DEFAULTS = LabellerSettings()
Labeller = StrEnum("Labeller", list(LABELLERS))  # type: ignore[misc]
_DEFAULT_LABELLER = Labeller(_DEFAULTS.name)


def _read_reports(path: Path, encoding: str) -> "pl.DataFrame":
    """`line`, `text`, and `id` if the file has ids."""
    import polars as pl

    from cxr_curriculum.data.reading.sheets import MissingColumn, read_sheet
    from cxr_curriculum.labelling.labeller import report_text

    read = partial(read_sheet, path, encoding=encoding, line_column="line", keep_absent=False, prose=True)
    try:
        sheet = read([TEXT_COLUMNS], ID_COLUMNS)
    except MissingColumn as error:
        # Only now, since "Report" may as well be a title above the header.
        try:
            sheet = read([OTHER_TEXT_COLUMNS], ID_COLUMNS)
        except MissingColumn:
            raise UserError(f"{error.cause} Put a row on top that calls the reports' column `text`.") from None
    whole = [name for name in (*TEXT_COLUMNS, "report", "reports") if name in sheet]
    parts = whole[:1] or [name for name in ("findings", "impression") if name in sheet]
    text = sheet[parts[0]] if len(parts) == 1 else [report_text(*row) or None for row in sheet[parts].rows()]
    ids = [pl.col(name).alias("id") for name in ID_COLUMNS if name in sheet]
    return sheet.select("line", *ids[:1], text=pl.Series(text, dtype=pl.String))


def _detail_columns(texts: "pl.Series") -> "list[pl.Series]":
    """`Pleural Effusion side` and the like, in words."""
    import polars as pl

    from cxr_curriculum.evaluation.details import details_of
    from cxr_curriculum.labelling.rules import lexicon, qualifiers

    details = details_of(texts)
    kinds = (
        ("side", details.struct["sides"], qualifiers.SIDE_NAMES, lexicon.MIDLINE),
        ("severity", details.struct["severities"], qualifiers.SEVERITY_NAMES, lexicon.UNGRADED),
    )
    return [
        values.arr.get(at).replace_strict(words, default=None, return_dtype=pl.String).alias(f"{name} {kind}")
        for at, name in enumerate(ABNORMAL)
        for kind, values, words, without in kinds
        if name not in without
    ]


def _label_sheet(path: Path, settings: LabellerSettings, encoding: str, details: bool) -> "pl.DataFrame":
    """`id` and the 14 observations for each row. Rows without ids are numbered from 1."""
    import polars as pl

    from cxr_curriculum.labelling.labeller import label_texts, warn_of_foreign

    reports = _read_reports(path, encoding)
    if reports.is_empty():
        raise UserError(f"{path} has no reports below its header. Check that it is the right file.")
    if "id" not in reports:
        log.warning("%s has no column `id`, so its %d reports are numbered from 1.", path, reports.height)
        reports = reports.with_row_index("id", offset=1)
    own_id = "Give each report an id of its own."
    faults = {
        f"the id is empty. {own_id}": pl.col("id").is_null(),
        f"the id is that of an earlier row. {own_id}": ~pl.col("id").is_first_distinct(),
        f"the {REPORT_TOO_LONG}. Put one report in each row.": pl.col("text").str.len_chars() > MAX_REPORT_CHARACTERS,
    }
    for fault, is_faulty in faults.items():
        if (line := reports.filter(is_faulty)["line"].first()) is not None:
            raise UserError(f"{path}, line {line!s}: {fault}")
    written = reports.drop_nulls("text")
    if empty := reports.filter(pl.col("text").is_null())["line"].to_list():
        message = "%s: %d of %d rows have no text, first on line %d. Their labels stay blank."
        log.warning(message, path, len(empty), reports.height, empty[0])
    labels = written.select("id").hstack(label_texts(written["text"].to_list(), settings))
    warn_of_foreign(written["text"], labels)
    silent = labels.filter(pl.all_horizontal(pl.col(ABNORMAL).is_null()), pl.col(NO_FINDING) == POSITIVE).height
    if silent > labels.height / 2:
        message = "%s: %d of %d texts mention no observation. Check that they are chest X-ray reports."
        log.warning(message, path, silent, labels.height)
    labels = labels.with_columns(_detail_columns(written["text"]) if details else [])
    return reports.select("id").join(labels, on="id", how="left", maintain_order="left")


def label(
    file: Annotated[Path, typer.Argument(help="CSV with a column text or Report Impression, and perhaps id.")],
    out: Annotated[Path, typer.Option(help="CSV to write: id and the 14 observations (1, 0, -1, blank).")],
    labeller: Annotated[Labeller, typer.Option(help="CheXbert, or rules that need no weights.")] = _DEFAULT_LABELLER,
    encoding: Annotated[str, typer.Option(help="The file's text encoding.")] = "utf-8-sig",
    weights: Annotated[str, typer.Option(help="chexbert.pth, or its folder or hub name.")] = _DEFAULTS.weights,
    bert: Annotated[str, typer.Option(help="Folder or hub name of BERT's config.json and vocab.txt.")] = _DEFAULTS.bert,
    batch_size: Annotated[int, typer.Option(min=1, help="Reports in one CheXbert batch.")] = _DEFAULTS.batch_size,
    details: Annotated[bool, typer.Option(help="Also each finding's side and severity, read by the rules.")] = False,
) -> None:
    """Label each report with the 14 CheXpert observations."""
    from cxr_curriculum.storage import write_csv

    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a file.")
    if out.exists() and file.exists() and out.samefile(file):
        raise UserError(f"{out} is the file of reports, which the labels would replace. Give --out another name.")
    settings = LabellerSettings(name=labeller.value, weights=weights, bert=bert, batch_size=batch_size)
    write_csv(_label_sheet(file, settings, encoding, details), out)
