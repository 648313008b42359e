"""A folder in the layout of MIMIC-CXR and MIMIC-CXR-JPG, with invented ids, text and images."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.fake_datasets.images import SIZE, VARIANTS, dicom, picture
from benchmarks.fake_datasets.reports import Report, invent_report, typed_like_mimic, write_rows
from cxr_curriculum.data.observations import OBSERVATIONS

STUDIES, IMAGES = 227_835, 377_110
IDS = ("dicom_id", "subject_id", "study_id")
METADATA = (
    *(*IDS, "PerformedProcedureStepDescription", "ViewPosition", "Rows", "Columns", "StudyDate", "StudyTime"),
    *("ProcedureCodeSequence_CodeMeaning", "ViewCodeSequence_CodeMeaning"),
    "PatientOrientationCodeSequence_CodeMeaning",
)
PAIRS = (("PA", "LATERAL"),) * 6 + (("AP", "LATERAL"), ("LL", "PA"), ("AP", "AP"), ("", ""))
LINKS_A_FILE = 50_000  # ext4 allows 65,000


@dataclass(frozen=True)
class Study:
    subject_id: int
    study_id: int
    split: str
    views: dict[str, str]  # by dicom_id
    report: Report
    has_findings: bool

    @property
    def stem(self) -> str:
        return f"files/p{str(self.subject_id)[:2]}/p{self.subject_id}/s{self.study_id}"


def write_mimic_cxr(
    root: Path,
    studies: int = 60,
    images: int | None = None,
    suffix: str = ".jpg",
    reports_root: Path | None = None,
    held_out: float = 0.15,
) -> list[Study]:
    """Write the dataset and return what it holds. `held_out` is the share of patients in validation, and in test."""
    invented = list(_invent(studies, images or round(studies * IMAGES / STUDIES), held_out))
    invented.sort(key=lambda study: (study.subject_id, study.study_id))
    originals: dict[tuple[int, int, str], Path] = {}
    for number, study in enumerate(invented):
        (root / study.stem).mkdir(parents=True, exist_ok=True)
        for dicom_id, view in study.views.items():
            path, variant = root / study.stem / f"{dicom_id}{suffix}", int(dicom_id[:8], 16) % VARIANTS
            original = originals.setdefault((number // LINKS_A_FILE, variant, view), path)
            path.unlink(missing_ok=True)
            if original is path:
                path.write_bytes(picture(variant) if suffix == ".jpg" else dicom(variant, ViewPosition=view))
            else:
                path.hardlink_to(original)
        _write_report(study, reports_root or root)
    _write_tables(invented, root)
    return invented


def _invent(studies: int, images: int, held_out: float) -> Iterator[Study]:
    """Three or four studies a patient, one or two images a study, and findings in two reports of three."""
    rng = random.Random(0)
    paired = set(rng.sample(range(studies), images - studies))
    period = round(1 / held_out)
    for number in range(studies):
        patient = number * 2 // 7
        views = rng.choice(PAIRS) if number in paired else ("AP",)
        dicom_ids = sorted("-".join(f"{rng.getrandbits(32):08x}" for _ in range(5)) for _ in views)
        yield Study(
            subject_id=10_000_000 + patient % 10 * 1_000_000 + patient // 10 * 151,
            study_id=50_000_000 + number * 7919 % 10_000_000,
            split={1: "validate", 2: "test"}.get(patient % period, "train"),
            views=dict(zip(dicom_ids, views, strict=True)),
            report=invent_report(rng),
            has_findings=number % 3 != 2,
        )


def _write_report(study: Study, root: Path) -> None:
    sections = {"EXAMINATION": "CHEST", "INDICATION": study.report.indication, "COMPARISON": "___"}
    if study.has_findings:
        sections["FINDINGS"] = study.report.findings
    path = root / f"{study.stem}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(typed_like_mimic(sections | {"IMPRESSION": study.report.impression}), encoding="utf-8")


def _write_tables(studies: list[Study], root: Path) -> None:
    images = [
        {"dicom_id": name, "subject_id": study.subject_id, "study_id": study.study_id, "split": study.split}
        | {"ViewPosition": view, "Rows": SIZE, "Columns": SIZE, "StudyTime": 523.5}
        | {"StudyDate": 21500128 - number % 28}
        for number, study in enumerate(studies)
        for name, view in study.views.items()
    ]
    labels = [
        {"subject_id": study.subject_id, "study_id": study.study_id}
        | {name: float(value) for name, value in study.report.labels.items()}
        for study in studies
    ]
    write_rows(root / "mimic-cxr-2.0.0-split.csv.gz", ("dicom_id", "study_id", "subject_id", "split"), images)
    write_rows(root / "mimic-cxr-2.0.0-metadata.csv.gz", METADATA, images)
    # The real file lacks a few studies too.
    write_rows(root / "mimic-cxr-2.0.0-chexpert.csv.gz", (*IDS[1:], *sorted(OBSERVATIONS)), labels[:-1])
