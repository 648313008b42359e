"""Pairs predictions that were made elsewhere with their references, and sees that they cover the test set exactly."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.prompts import refuse_echo
from cxr_curriculum.evaluation.reading.report_file import ReadOptions, ReportFile, read_report_file
from cxr_curriculum.evaluation.reading.report_sections import (
    SIDES,
    impression_and_findings,
    sections_of,
    with_whole_reports,
)
from cxr_curriculum.evaluation.reading.report_text import warn_of_faults

log = logging.getLogger(__name__)
MAX_CHARACTERS = 20_000  # METEOR's alignment is quadratic in a report's length
TITLE_LINES = 5
DEFAULT_OPTIONS = ReadOptions()
Writer = Callable[[str | None, str | None], str]


def _checked(file: ReportFile) -> pl.DataFrame:
    """Refuses missing or repeated ids and faulty texts. Gives id, and any of patient, reference and prediction."""
    table = file.table
    if table.is_empty():
        raise UserError(f"{file.path} has a header but no rows. Give one row for each report.")
    file.refuse(pl.col("id").is_null(), "the id is missing", "Give every row an id")
    if len(repeats := table.filter(again := ~pl.col("id").is_first_distinct())["id"]):
        first = table.filter(id=repeats[0])["place"][0]
        file.refuse(again, f"the id {repeats[0][:80]!r} is also on {first}", "Give one row for each id")
    for side in filter(table.columns.__contains__, SIDES):
        text = pl.col(side).fill_null("")
        too_long = text.str.len_chars() > MAX_CHARACTERS
        file.refuse(too_long, f"the {side} is over the limit of {MAX_CHARACTERS:,} characters", "Check its quotes")
        if side == "reference":
            file.refuse(text.str.strip_chars() == "", "the reference is empty", "Fill it or remove the row")
        table = table.with_columns(text)
        warn_of_faults(table[side], table["id"], file.path)
    return table.select(pl.col("^(id|patient|reference|prediction)$"))


def _by_position(files: list[ReportFile]) -> list[ReportFile]:
    """Numbers the rows of files without ids. An empty line counts only if that makes the files equally long."""
    filled = [file.table.select(pl.any_horizontal(pl.exclude("place").is_not_null())).to_series() for file in files]
    if len(set(map(len, filled))) == 1:
        filled = [pl.select(pl.any_horizontal(filled)).to_series()] * len(files)
        if len(gaps := (~filled[0]).arg_true()) == 1 and 0 < gaps[0] < min(TITLE_LINES, len(filled[0]) - 1):
            cause = "empty in every file, so what stands above may be a title"
            files[0].refuse(pl.int_range(pl.len()) == gaps[0], cause, "Remove this line, and any title")
    tables = [file.table.filter(kept) for file, kept in zip(files, filled, strict=True)]
    for file, table in zip(files, tables, strict=True):
        if table.height != tables[0].height:
            raise UserError(
                f"{files[0].path} has {tables[0].height} reports and {file.path} has {table.height}. Without ids they "
                "are paired by position, so the counts must be equal. Give each a line for every report, or ids."
            )
    if len(files) > 1:
        log.warning("The files have no ids, so their %d reports are paired by position.", tables[0].height)
    numbers = pl.int_range(1, pl.len() + 1).cast(pl.String)
    return [file.having(table.with_columns(id=numbers)) for file, table in zip(files, tables, strict=True)]


def _pairs_otherwise(files: list[ReportFile], name: str, other: str) -> bool:
    """Whether `other` names each row of the first file, and pairs some with rows that `name` does not."""
    first, *rest = (file.table.select(name, other) for file in files)
    if first[other].null_count() or first[other].is_duplicated().any():
        return False
    return any(first.join(t, other, "semi").height > first.join(t, [name, other], "semi").height for t in rest)


def _with_ids(files: list[ReportFile]) -> list[ReportFile]:
    """Sets `id` from a column that all files have, else each one's own. A bare `id` may only number rows, so yields."""
    if not any(file.ids for file in files):
        return _by_position(files)
    if bare := [file.path for file in files if not file.ids]:
        raise UserError(
            f"{bare[0]} has no ids and {next(file.path for file in files if file.ids)} has, so nothing says that they "
            "are in one order. Give ids in all files, or in none to pair them by position."
        )
    shared = [name for name in files[0].ids if all(name in file.ids for file in files)]
    if shared[:1] == ["id:id"]:
        shared = [name for name in shared[1:] if _pairs_otherwise(files, "id:id", name)] or shared
    return [file.having(file.table.with_columns(id=(shared or file.ids)[0])) for file in files]


def _covered_splits(references: ReportFile, run: ReportFile) -> ReportFile:
    """Keeps the references of the splits that have predictions, once each if a study is listed for each image."""
    table = references.table
    if "split" in table:
        table = table.with_columns(pl.col("split").str.strip_chars().str.to_lowercase().fill_null(""))
        covered = table.join(run.table, "id", "semi")["split"].unique().sort()
        if 0 < len(covered) < table["split"].n_unique():
            log.warning("%s: scoring the split that has predictions, %s.", references.path, " and ".join(covered))
            table = table.filter(pl.col("split").is_in(covered.to_list()))
    return references.having(table.filter(pl.struct(pl.col("^(id|patient|reference.*)$")).is_first_distinct()))


def _like_references(file: ReportFile, report: Writer | None) -> pl.Series:
    table = file.table
    if report is None:
        if "prediction" not in table and "findings" not in sections_of(file, "prediction"):
            raise UserError(f"{file.path} has no findings, and the references are findings. Add a column `prediction`.")
        return table["prediction" if "prediction" in table else "prediction_findings"].alias("prediction")
    if "prediction" in table:
        parts = [impression_and_findings(text or "") for text in table["prediction"]]
    else:
        parts = [(row.get("prediction_impression", ""), row.get("prediction_findings", "")) for row in table.to_dicts()]
    return pl.Series("prediction", [report(*both) if any(both) else "" for both in parts], pl.String)


def read_predictions(
    path: Path,
    test: pl.DataFrame,
    encoding: str = "utf-8-sig",
    own_ids: Callable[[str], Sequence[str]] | None = None,
    report: Writer | None = None,
) -> pl.DataFrame:
    """Columns id and prediction, with the ids of the `test` examples wherever the file means those.

    `own_ids` gives the dataset's ids for another's, and `report` writes an impression and findings in the
    references' form. Without it, the references are findings as they were written.
    """
    file = read_report_file(path, ("prediction",), ReadOptions(encoding), splits=True)
    if not file.ids:
        raise UserError(f"{path} has no ids, and its order may not be the test set's. Add a column `id`.")
    for texts in file.table.select(pl.col("^prediction.*$")):
        refuse_echo(texts, test.get_column("reference", default=texts.clear()), path)
    examples, studies = set(test["id"]), set(test["study_id"])

    def known(name: str | None) -> str | None:
        names = (name, *own_ids(name)) if name and own_ids else ()
        return next((one for one in names if one in examples or one in studies), name)

    choices = [pl.Series("id", map(known, file.table[name]), pl.String) for name in file.ids[1:] + file.ids[:1]]
    table = file.table.with_columns(max(choices, key=lambda ids: (len(examples & set(ids)), len(studies & set(ids)))))
    table = _checked(file.having(table.with_columns(_like_references(file, report)))).select("id", "prediction")
    if examples.isdisjoint(table["id"]):  # a study's report stands for each of its images
        table = table.join(test.select(example="id", id="study_id"), "id", "left", maintain_order="left")
    return table.select(id=pl.coalesce("^example$", "id"), prediction="prediction")


def _some(ids: pl.Series) -> str:
    return ", ".join(repr(one[:80]) for one in ids.head(3)) + (", …" if len(ids) > 3 else "")


def _absent(table: pl.DataFrame, other: pl.DataFrame) -> pl.Series:
    return table.join(other, on="id", how="anti", maintain_order="left")["id"]


def _for_each_id(predictions: pl.DataFrame, path: Path, test: pl.DataFrame, test_path: Path) -> pl.DataFrame:
    """The rows of `predictions` in the order of `test`."""
    ids = predictions["id"]
    if len(repeated := ids.filter(~ids.is_first_distinct())):
        raise UserError(f"{path} has more than one prediction for {_some(repeated)}. Give one for each id.")
    others = _absent(predictions, test)
    if len(missing := _absent(test, predictions)):
        instead = f" It has {len(others)} other ids: {_some(others)}." if len(others) else ""
        raise UserError(
            f"{path} lacks {len(missing)} of the {test.height} test ids: {_some(missing)}.{instead} "
            f"Give a prediction, even an empty one, for every `id` of {test_path}."
        )
    if len(others):
        log.warning("%s: %d ids are not in the test set and are not scored: %s.", path, len(others), _some(others))
    return test.select("id").join(predictions, on="id", maintain_order="left")


def on_test_set(predictions: pl.DataFrame, path: Path, test: pl.DataFrame, test_path: Path) -> pl.DataFrame:
    """The test examples in their own order, each with its prediction. The paths are for messages."""
    if test.is_empty():
        raise UserError(f"{test_path} holds no test examples, so there is nothing to score. Check the dataset's split.")
    written = _for_each_id(predictions, path, test, test_path)["prediction"].fill_null("")
    return test.select("id", "study_id", "patient_id", "reference").with_columns(written)


def _agreed(tables: list[tuple[Path, pl.DataFrame]], name: str) -> pl.Series | None:
    """The column as the files that have it give it, whitespace aside. Their rows are in one order."""
    having = [(path, table) for path, table in tables if name in table and table[name].null_count() < table.height]
    if not having:
        return None
    (first_path, first), *others = having
    spaced = pl.col(name).str.replace_all(r"\s+", " ").str.strip_chars()
    for path, table in others:
        if len(ids := first["id"].filter(first.select(spaced)[name].ne_missing(table.select(spaced)[name]))):
            remedy = "Give one set with --references" if name == "reference" else "Correct or remove that column"
            raise UserError(
                f"{first_path} and {path} give different {name}s for {len(ids)} ids: {_some(ids)}. {remedy}."
            )
    return first[name]


def _patients(tables: list[tuple[Path, pl.DataFrame]], reading: ReadOptions) -> pl.Series:
    """Each report's patient. A report without one counts as a patient of its own."""
    path, table = tables[0]
    if (patients := _agreed(tables, "patient")) is None:
        if reading.patient:
            raise UserError(f"{path} has no column {reading.patient} with patients in it. Correct --patient-column.")
        return table["id"]
    if unnamed := patients.null_count():
        log.warning("%s: %d reports name no patient, so each counts as a patient of its own.", path, unnamed)
    return patients.fill_null("\0" + table["id"])


def read_runs(
    paths: list[Path], references: Path | None = None, reading: ReadOptions = DEFAULT_OPTIONS
) -> list[pl.DataFrame]:
    """For each file: id, patient_id, reference and prediction, all in one order. An empty prediction is kept.

    The files must hold the same ids. The references are those of `references`, or else their own, which must agree.
    """
    files = [read_report_file(path, SIDES[:1] if references else SIDES, reading, bool(references)) for path in paths]
    if references:
        *files, truth = _with_ids([*files, read_report_file(references, SIDES[1:], reading, splits=True)])
        files.append(_covered_splits(truth, files[0]))
    else:
        files = _with_ids(files)
    tables = [(file.path, _checked(file)) for file in with_whole_reports(files, reading.protocol == "rexrank")]
    runs, (test_path, test) = tables[: len(paths)], tables[-1 if references else 0]
    for path, run in runs[1:]:
        for (has, table), (lacks, other) in ((runs[0], (path, run)), ((path, run), runs[0])):
            if len(ids := _absent(table, other)):
                raise UserError(
                    f"{lacks} lacks {len(ids)} of the {table.height} ids of {has}: {_some(ids)}. "
                    "A paired comparison needs the same ids in all files."
                )
    runs = [(path, _for_each_id(run, path, test, test_path)) for path, run in runs]
    tables = [*runs, (test_path, test)] if references else runs
    if (texts := _agreed(tables, "reference")) is None:
        raise UserError(
            f"{paths[0]} holds no references: it has no column {reading.names('reference')[0]}. "
            "Name theirs with --reference-column, or their file with --references."
        )
    for path, run in runs:
        refuse_echo(run["prediction"], texts, path)
    shared = test.select("id", patient_id=_patients(tables, reading), reference=texts)
    return [shared.with_columns(run["prediction"]) for _, run in runs]
