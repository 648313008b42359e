"""One file of predictions or references: which of its columns hold the ids, the patients and the texts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import polars as pl

from cxr_curriculum.data.reading.records import SEVERAL, is_records, read_records
from cxr_curriculum.data.reading.sheets import MissingColumn, read_sheet
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.headerless import read_headerless
from cxr_curriculum.evaluation.reading.model_output import reports_in
from cxr_curriculum.evaluation.reading.prompts import refuse_questions
from cxr_curriculum.evaluation.reading.report_text import PLACEHOLDER, debris_removed, without_debris
from cxr_curriculum.evaluation.settings import Protocol

# What each column may be called. The first name is preferred to all others.
NAMES = {
    "id": ("id", "study_id", "image_id", "uid", "key", "question_id", "dicom_id"),
    "patient": ("patient_id", "patient", "subject_id"),
    "reference": ("reference", "references", "ref", "ground_truth", "gt", "target"),
    "prediction": ("prediction", "predictions", "pred", "model_prediction", "generated", "hypothesis"),
}
# Tried next, in order.
RARER = {
    "reference": ("reference_report", "gt_report", "gt_answer", "gpt4_answer", "answer"),
    "prediction": ("generated_report", "predicted_report", "pred_report", "response", "output", "predict"),
}
NESTED = ("conversations", "sentences")  # LLaVA's and Karpathy's references
# Elsewhere a label is a class, so it is the reference only beside LLaMA-Factory's or ms-swift's prediction.
LABEL_BESIDE = {"label": "predict", "labels": "response"}
ONLY_TEXT = ("report", "text", "caption", "answer")  # says nothing of its side, so it serves where a file gives one
PROMPT = ("prompt", "question", "instruction", "query")
SECTIONS = ("findings", "impression")
REXRANK_SECTIONS = ("section_findings", "section_impression")
AS_WRITTEN = ("verbatim", "rexrank")  # these protocols repeat other code's figures, debris and all


@dataclass(frozen=True)
class ReadOptions:
    """How a user's files are read. A column's name is None where the usual ones are to be tried."""

    encoding: str = "utf-8-sig"
    id: str | None = None
    reference: str | None = None
    prediction: str | None = None
    patient: str | None = None
    strip_debris: bool | None = None  # None leaves it to the protocol
    protocol: Protocol = "r2gen"

    def names(self, role: str) -> tuple[str, ...]:
        return (given,) if (given := getattr(self, role)) else NAMES[role]


@dataclass(frozen=True)
class ReportFile:
    """`table` has `place`, for messages, and what the file gives of `patient`, `split`, `reference` and `prediction`.

    A text in sections has columns such as `reference_findings`. Each column that may be the id is `id:<its name>`.
    """

    path: Path
    table: pl.DataFrame
    is_rexrank: bool = False

    @property
    def ids(self) -> list[str]:
        return [name for name in self.table.columns if name.startswith("id:")]

    def having(self, table: pl.DataFrame) -> "ReportFile":
        return replace(self, table=table)

    def refuse(self, faulty: pl.Expr, cause: str, remedy: str) -> None:
        if len(places := self.table.filter(faulty)["place"]):
            more = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
            raise UserError(f"{self.path}, {places[0]}{more}: {cause}. {remedy}.")


def _text_names(side: str, sides: Sequence[str], reading: ReadOptions) -> dict[str, tuple[str, ...]]:
    """What the side's whole text and each of its sections may be called."""
    if getattr(reading, side):
        return {side: reading.names(side)}
    unsided = ONLY_TEXT if len(sides) == 1 else ("text",) if side == "prediction" else ()
    last = () if side == "prediction" else NESTED if len(sides) == 1 else tuple(LABEL_BESIDE)
    names = {side: (*NAMES[side], *RARER[side], *unsided, *last)}
    for section, rexrank in zip(SECTIONS, REXRANK_SECTIONS, strict=True):
        words = (*NAMES[side], "predicted" if side == "prediction" else "true")
        marked = chain.from_iterable((f"{word}_{section}", f"{section}_{word}") for word in words)
        bare = (rexrank, section, section.removesuffix("s") if section.endswith("s") else f"{section}s")
        names[f"{side}_{section}"] = (*marked, *(bare if side == sides[-1] else ()))
    return names


def _named_cells(path: Path, required: list[tuple[str, ...]], optional: list[str], encoding: str) -> pl.DataFrame:
    """Those of the columns that the file has, as text, and each row's `place`."""
    optional = [name for name in dict.fromkeys(optional) if all(name not in names for names in required)]
    if is_records(path):
        return read_records(path, required, optional, encoding)
    sheet = read_sheet(path, required, optional, encoding, line_column="place", keep_absent=False)
    return sheet.with_columns(place=pl.format("line {}", "place"))


def _cells(path: Path, sides: Sequence[str], names: dict[str, tuple[str, ...]], reading: ReadOptions) -> pl.DataFrame:
    """The file's cells. It may lack ids only if it holds both sides or texts alone, as any other column may be ids."""
    texts = [tuple(dict.fromkeys(n for role in names if role.startswith(side) for n in names[role])) for side in sides]
    optional = list(chain.from_iterable(names.values()))
    try:
        return _named_cells(path, [names["id"], texts[0]], optional, reading.encoding)
    except MissingColumn as error:
        if not reading.id and len(sides) > 1:
            with suppress(MissingColumn):
                return _named_cells(path, texts[::-1], optional, reading.encoding)
        if not reading.id and (cells := read_headerless(path, reading.encoding)) is not None:
            return cells.rename({"text": texts[0][0]})
        cause = str(error)
        for each in texts:  # all their names would fill the screen
            cause = cause.replace(" or ".join(each), " or ".join(each[:3]))
        flags = "--id-column, --prediction-column and --reference-column"
        raise UserError(f"{cause} `cxr score` and `cxr compare` take other names in {flags}.") from None


def _column(cells: pl.DataFrame, names: tuple[str, ...], role: str, path: Path) -> str | None:
    """The first of `names` that the file has. Between two that may hold a text, the user must choose."""
    found = [name for name in names if name in cells.columns]
    rivals = [name for name in found if name in NAMES.get(role, ())]
    if found and found[0] in ONLY_TEXT[:-1]:
        rivals = [name for name in found if name in ONLY_TEXT[:-1]]  # beside a text, `answer` is the reference
    if role in RARER and len(rivals) > 1 and names[0] not in found:
        raise UserError(f"{path}: {' or '.join(rivals)} may hold the {role}s. Name one with --{role}-column.")
    return found[0] if found else None


def _cleaned(table: pl.DataFrame, path: Path, reading: ReadOptions) -> pl.DataFrame:
    for texts in table.select(pl.col("^(prediction|reference).*$")):
        if texts.name.startswith("prediction"):
            texts = reports_in(texts, table.get_column("prompt", default=None), path)
        if reading.strip_debris:
            texts = without_debris(texts)
        elif reading.strip_debris is None and reading.protocol not in AS_WRITTEN:
            texts = debris_removed(texts, path)
        table = table.with_columns(texts)
    return table


def read_report_file(path: Path, sides: Sequence[str], reading: ReadOptions, splits: bool = False) -> ReportFile:
    """Reads a file that must hold the first of `sides` (prediction or reference). `splits` admits a whole dataset."""
    names = {role: reading.names(role) for role in ("id", "patient")} | {"prompt": PROMPT}
    names |= {"split": ("split",)} if splits else {}
    for side in sides:
        names |= _text_names(side, sides, reading)
    cells = _cells(path, sides, names, reading)
    ids = [name for name in names.pop("id") if name in cells.columns]
    if "caption" in cells.columns and "image_id" in ids:
        ids = [name for name in ids if name != "id"]  # in COCO's format, `id` numbers the captions
    columns = {role: name for role, each in names.items() if (name := _column(cells, each, role, path))}
    if len(sides) > 1 and not reading.prediction and columns.get("prediction") == "text" and "prompt" not in columns:
        # Beside `prompt` it is LLaVA's answer, and without it LLaVA's question.
        raise UserError(f"{path}: text may or may not hold the predictions. Name them with --prediction-column.")
    if not reading.reference and (name := columns.get("reference")):
        if name in LABEL_BESIDE and (
            columns.get("prediction") != LABEL_BESIDE[name] or "reference_findings" in columns
        ):
            del columns["reference"]
        elif name == "text":  # LLaVA's name for a question
            refuse_questions(cells[name], name, path)
    if "prediction" in columns:  # sections beside a whole prediction are not the model's
        columns = {role: name for role, name in columns.items() if not role.startswith("prediction_")}
    table = cells.select("place", **{f"id:{name}": name for name in ids}, **columns)
    file = ReportFile(path, table, any(name in REXRANK_SECTIONS for name in columns.values()))
    for role, name in columns.items():
        if role not in ("prompt", "split") and role.partition("_")[0] not in columns.keys() - {role}:
            file.refuse(pl.col(role) == SEVERAL, f"{name} holds several items", "Give one text, with its parts joined")
    texts = table.select(pl.col(f"^{sides[0]}.*$").str.strip_chars().replace("", None))
    if all(column.str.contains(PLACEHOLDER).all() for column in texts):  # empty sections are an empty text
        table = table.with_columns(texts.to_series().alias(sides[0]))
    keys = pl.col("^(id:.*|patient)$").str.strip_chars().str.replace(r"^(\d+)\.0$", "$1")  # as pandas may write 7
    table = table.with_columns(keys.replace(["", SEVERAL], None))
    return file.having(_cleaned(table, path, reading))
