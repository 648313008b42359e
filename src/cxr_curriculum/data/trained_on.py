"""What an export records of its training data, by which a later stage can tell that it would be tested on them.

An export may be shared, so it holds no id. It has a digest of each study's ids and report together, which only
someone who has that study can recognise. The patients' digests could be guessed, and so lie beside its folder.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_csv, read_json, write_json

STUDIES_FILE = "trained_on.json"


def patients_file(export: Path) -> Path:
    return export.with_name(f"{export.name}.patients.json")


def _digests(texts: pl.Series) -> list[str]:
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]


def study_digests(studies: pl.DataFrame) -> list[str]:
    letters = pl.coalesce("findings", "impression", pl.lit("")).str.to_lowercase().str.replace_all(r"\W", "")
    return _digests(studies.select(pl.concat_str("patient_id", "study_id", letters, separator="\n")).to_series())


def patient_digests(studies: pl.DataFrame) -> list[str]:
    return _digests(studies["patient_id"])


def recorded(file: Path) -> set[str]:
    return set(read_json(file)["digests"]) if file.is_file() else set()


def record_training(tables: Sequence[pl.DataFrame], start: Path | None, export: Path) -> None:
    """Record these training studies, and all that the export `start` had learnt from."""
    studies = recorded(start / STUDIES_FILE) if start else set()
    patients = recorded(patients_file(start.resolve())) if start else set()
    write_json({"digests": sorted(studies.union(*map(study_digests, tables)))}, export / STUDIES_FILE)
    write_json({"digests": sorted(patients.union(*map(patient_digests, tables)))}, patients_file(export))


def check_unseen(export: Path, test: pl.DataFrame, dataset: str) -> None:
    """Refuse to test on patients whom the export has learnt from."""
    beside = patients_file(export.resolve())
    known = pl.Series(study_digests(test), dtype=pl.String).is_in(recorded(export / STUDIES_FILE))
    known |= pl.Series(patient_digests(test), dtype=pl.String).is_in(recorded(beside))
    if patients := test.filter(known)["patient_id"].unique().sort().to_list():
        namesakes = f" If they are other people with the same ids, move {beside} away." if beside.is_file() else ""
        raise UserError(
            f"`init_from`: {export} has learnt from {len(patients)} patients of {dataset}'s test split, such as "
            f"{patients[0]}. Split the dataset as it was split then, or start from another model.{namesakes}"
        )


def check_stages_apart(overlap: Path, pairs: Sequence[tuple[str, str]]) -> None:
    """Refuse a start that has learnt from patients of a pair's first dataset whom its second holds out."""
    for learnt, added in pairs:
        held_out = pl.col("reason").str.ends_with(f" split of {added}")
        if patients := len(read_csv(overlap).filter(held_out, dataset=learnt)):
            raise UserError(
                f"`init_from`: an earlier stage has learnt from {learnt}, {patients} of whose patients {added} holds "
                f"out: see {overlap}. List their studies under `datasets.{learnt}.exclude`, or add {added} to that "
                "stage's `data.train_on`."
            )
