"""Folders in the layouts of CheXpert and CheXpert Plus, with invented labels, reports and images."""

import random
import textwrap
from pathlib import Path

from benchmarks.fake_datasets.images import VARIANTS, dicom, picture
from benchmarks.fake_datasets.reports import Report, invent_report, write_rows
from cxr_curriculum.data.observations import ABNORMAL, NO_FINDING

RELEASE = "CheXpert-v1.0-small"
FIRST_BATCH = "CheXpert-v1.0 batch 1 (validate & csv)"
HEADER = ("Path", "Sex", "Age", "Frontal/Lateral", "AP/PA", NO_FINDING, *ABNORMAL)
PLUS_SECTIONS = (
    *("narrative", "clinical_history", "history", "comparison", "technique", "procedure_comments", "findings"),
    *("impression", "end_of_impression", "summary", "accession_number"),
)
PLUS_HEADER = (
    *("path_to_image", "path_to_dcm", "frontal_lateral", "ap_pa", "deid_patient_id", "patient_report_date_order"),
    *("report", *(f"section_{name}" for name in PLUS_SECTIONS), "age", "sex", "race", "ethnicity"),
    *("interpreter_needed", "insurance_type", "recent_bmi", "deceased", "split"),
)


def _patients(train: int, valid: int) -> list[tuple[str, int, str]]:
    return [
        ("train" if number <= train else "valid", number, f"patient{number:05d}")
        for number in range(1, train + valid + 1)
    ]


def _views(number: int) -> list[tuple[str, str, str]]:
    views = [("Frontal", "AP")] if number % 2 else [("Frontal", "PA"), ("Lateral", "")]
    return [(f"view{index}_{side.lower()}", side, projection) for index, (side, projection) in enumerate(views, 1)]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def write_chexpert(root: Path, train: int = 12, valid: int = 4, batches: bool = False) -> dict[str, dict[str, int]]:
    """Write one study a patient, every second one with a lateral image. Returns the labels by patient.

    With `batches`, the folders are the four of today's download, in which no folder is called train.
    """
    rng = random.Random(0)
    tables = root / FIRST_BATCH if batches else root
    labels = {}
    rows: dict[str, list[dict[str, object]]] = {"train": [], "valid": []}
    for part, number, patient in _patients(train, valid):
        labels[patient] = invent_report(rng).labels | ({"Pneumonia": -1} if number % 5 == 0 else {})
        third = 1 + 3 * (number - 1) // train
        in_batch = batches and part == "train"
        folder = root / f"CheXpert-v1.0 batch {third + 1} (train {third})" if in_batch else tables / part
        for name, side, projection in _views(number):
            path = f"{patient}/study1/{name}.jpg"
            _write(folder / path, picture(rng.randrange(VARIANTS)))
            listed = f"{'CheXpert-v1.0' if batches else RELEASE}/{part}/{path}"
            row = dict(zip(HEADER, (listed, "Female", 60, side, projection), strict=False))
            rows[part].append(row | {name: float(value) for name, value in labels[patient].items()})
    for part, listed_rows in rows.items():
        write_rows(tables / f"{part}.csv", HEADER, listed_rows)
    return labels


def write_chexpert_plus(root: Path, train: int = 12, valid: int = 4, suffix: str = ".png") -> dict[str, Report]:
    """Write two studies a training patient, the second of them the earlier. Returns the reports by study.

    As in the real table, rows are in no order, paths end in .jpg, text is wrapped, and many reports lack findings.
    """
    rng = random.Random(0)
    reports, rows = {}, []
    for part, number, patient in _patients(train, valid):
        for study, order in ((1, 2), (2, 1)) if part == "train" else ((1, 1),):
            report = reports[f"{patient}_study{study}"] = invent_report(rng)
            sections = {"narrative": "CHEST", "history" if number % 2 else "clinical_history": report.indication}
            sections |= {"findings": report.findings} if study == 1 else {}
            sections |= {"impression": report.impression.upper(), "summary": "2-ABNORMAL, PREVIOUSLY REPORTED"}
            texts = {name: "\n" + " \n".join(textwrap.wrap(text, 70)) + "\n \n" for name, text in sections.items()}
            whole = "".join(f"{name.replace('_', ' ').upper()}:{text}" for name, text in texts.items())
            for name, side, projection in _views(number):
                stem, variant = f"{part}/{patient}/study{study}/{name}", rng.randrange(VARIANTS)
                if suffix == ".png":
                    _write(root / "PNG" / f"{stem}.png", picture(variant, "PNG"))
                else:
                    _write(root / "DICOM" / "Uncompressed" / f"{stem}.dcm", dicom(variant))
                cells = (f"{stem}.jpg", f"{stem}.dcm", side, projection, patient, order, whole)
                row = dict(zip(PLUS_HEADER, cells, strict=False)) | {"age": 60.0, "sex": "Female", "split": part}
                rows.append(row | {f"section_{name}": text for name, text in texts.items()})
    rng.shuffle(rows)
    write_rows(root / "df_chexpert_plus_240401.csv", PLUS_HEADER, rows)
    return reports
