"""The demo: drawn phantoms with reports that say what was drawn, written as a hospital might export them."""

import random
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pydicom
from PIL import Image
from pydicom.uid import ComputedRadiographyImageStorage, generate_uid

from cxr_curriculum.data.attributes import read_attributes, with_attributes
from cxr_curriculum.data.catalogue import Catalogue, split_by_patient
from cxr_curriculum.data.imaging.decoded import to_bytes
from cxr_curriculum.data.layouts.phantoms import Findings, Side, draw_frontal, draw_lateral
from cxr_curriculum.data.reading.files import content_digest
from cxr_curriculum.data.settings import DemoSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_json

HISTORIES = ("Former smoker.", "Asthma in childhood.", "Diabetes.", "Recent travel.", "Arthritis of the knee.")
INDICATIONS = ("Cough.", "Chest pain.", "Shortness of breath.", "Fever for three days.", "Evaluation before surgery.")

# For each finding: how it is said when present, when absent, and in the impression.
HEART = (
    ("The heart is enlarged.", "There is marked cardiomegaly.", "The cardiac silhouette is enlarged."),
    ("The heart size is normal.", "The heart is normal in size.", "Normal heart size."),
    "Cardiomegaly.",
)
NODULE = (
    ("There is a nodule in the {side} upper lobe.", "A round nodule is seen in the {side} lung."),
    ("No pulmonary nodule is seen.", "The upper lungs are clear."),
    "Nodule in the {side} lung.",
)
EFFUSION = (
    ("There is a large {side} pleural effusion.", "A {side} pleural effusion fills the lung base."),
    ("There is no pleural effusion.", "No pleural effusion is seen."),
    "Large {side} pleural effusion.",
)
TUBE = (
    ("An endotracheal tube is in place.", "The endotracheal tube ends 3.5 cm above the carina."),
    (),
    "Endotracheal tube in place.",
)
ASIDES = (
    "No pneumothorax.",
    "The mediastinal contours are normal.",
    "There is no acute bony abnormality.",
    "The soft tissues of the chest wall are normal.",
)
NORMAL_IMPRESSIONS = ("No acute cardiopulmonary abnormality.", "Normal chest.")


def write_report(findings: Findings, rng: random.Random) -> str:
    sentences, conclusions = [], []
    topics = ((findings.large_heart, HEART), (findings.nodule, NODULE), (findings.effusion, EFFUSION))
    for seen, (present, absent, conclusion) in (*topics, (findings.tube, TUBE)):
        if seen:
            sentences.append(rng.choice(present).format(side=seen))
            conclusions.append(conclusion.format(side=seen))
        elif absent:
            sentences.append(rng.choice(absent))
    sentences += ASIDES[: rng.choice((0, 1, 1, 2, 3, 4))]
    if len(conclusions) > 1 and rng.random() < 0.5:
        conclusions = [f"{number}. {conclusion}" for number, conclusion in enumerate(conclusions, 1)]
    sections = {
        rng.choice(("History", "Clinical history")): rng.choice(HISTORIES),
        rng.choice(("Indication", "Reason for exam")): rng.choice(INDICATIONS),
        "Comparison": "None.",
        "Findings": " ".join(sentences),
        rng.choice(("Impression", "Conclusion")): " ".join(conclusions) or rng.choice(NORMAL_IMPRESSIONS),
    }
    case = rng.choice((str.upper, str))
    return "\n\n".join(textwrap.fill(f"{case(header)}: {text}", 79) for header, text in sections.items()) + "\n"


PREVALENCE = 0.3
SIDES: tuple[Side, ...] = ("left", "right")


def write_study(root: Path, number: int) -> dict[str, Any]:
    """Write a study, which depends on its number alone, and return its entry in the manifest."""
    chance, rng = random.Random(number), np.random.default_rng(number)
    heart, effusion, nodule, tube = (chance.random() < PREVALENCE for _ in range(4))
    findings = Findings(
        heart, chance.choice(SIDES) if effusion else None, chance.choice(SIDES) if nodule else None, tube
    )
    study = f"s{number:04}"
    for folder in ("images", "reports"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    report = f"reports/{study}.txt"
    (root / report).write_text(write_report(findings, chance), encoding="utf-8")
    kind = chance.choice(("JPEG", "JPEG", "MONOCHROME2", "MONOCHROME1"))
    images = []
    for name, view, draw in (("frontal", "PA", draw_frontal), ("lateral", "LATERAL", draw_lateral)):
        image, brightness = f"{study}-{name}", draw(findings, rng)
        path = f"images/{image}.{'jpg' if kind == 'JPEG' else 'dcm'}"
        if kind == "JPEG":
            Image.fromarray(to_bytes(brightness)).save(root / path, quality=95)
        else:
            _write_dicom(brightness, kind, view, root / path)
        # A DICOM file's view is left to its header.
        images.append({"image_id": image, "path": path, "view": view if kind == "JPEG" else None})
    return {
        "study_id": study,
        "patient_id": f"p{number - (number % 8 == 7):04}",  # one patient in seven comes twice
        "report": report,
        "images": images,
        "drawn": asdict(findings),
        "digests": [content_digest(str(root / str(path))) for path in (report, *(image["path"] for image in images))],
    }


def _write_dicom(brightness: np.ndarray, photometric: str, view: str, path: Path) -> None:
    stored = np.rint(4095 * (1 - brightness if photometric == "MONOCHROME1" else brightness)).astype(np.uint16)
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = ComputedRadiographyImageStorage
    dataset.SOPInstanceUID = generate_uid(entropy_srcs=[path.name])
    dataset.Modality, dataset.ViewPosition = "CR", view
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    dataset.set_pixel_data(stored, photometric, 12, generate_instance_uid=False)
    dataset.save_as(path, enforce_file_format=True)


def read_catalogue(root: Path, settings: DemoSettings) -> Catalogue:
    manifest = root / "manifest.json"
    entries = read_json(manifest)["studies"]
    splits = split_by_patient(entry["patient_id"] for entry in entries)
    try:
        reports = [(root / entry["report"]).read_text(encoding="utf-8") for entry in entries]
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} is missing. Delete {manifest}, and the demo is drawn again.") from None
    studies = [
        {"study_id": entry["study_id"], "patient_id": entry["patient_id"], "split": split, "report": report}
        for entry, split, report in zip(entries, splits, reports, strict=True)
    ]
    images = [{"study_id": entry["study_id"], **image} for entry in entries for image in entry["images"]]
    people = pl.DataFrame({"study_id": entry["study_id"], **_person(entry["patient_id"])} for entry in entries)
    return with_attributes(Catalogue.of(studies, images), read_attributes(people, manifest))


def _person(patient: str) -> dict[str, str]:
    """Drawn apart from the findings, so any gap between the demo's subgroups is chance."""
    chance = random.Random(patient)
    return {"sex": chance.choice("FM"), "age": str(chance.randint(20, 89)), "site": chance.choice(("North", "South"))}
