"""What a DICOM header says of an image in a hospital's export: whose it is, when it was taken, and what it shows."""

import logging
import re
import warnings
from datetime import datetime
from typing import BinaryIO, NamedTuple

from pydicom import Dataset, dcmread, uid
from pydicom.multival import MultiValue
from pydicom.valuerep import DA, TM

from cxr_curriculum.data.imaging.body_parts import far_part

# pydicom's log and warnings quote header values, which can name the patient.
logging.getLogger("pydicom").disabled = True

# In order of preference. Each has a tag that ends in Date and one that ends in Time.
_MOMENTS = ("Study", "Series", "Acquisition", "Content")
TAGS = [
    *("Rows", "AccessionNumber", "PatientID", "SOPClassUID", "Modality", "ImageType", "ConversionType"),
    *("PresentationIntentType", "SeriesDescription", "ViewPosition", "StudyInstanceUID"),
    *("BodyPartExamined", "AnatomicRegionSequence", "StudyDescription"),
    *("PatientSex", "PatientAge", "PatientBirthDate", "InstitutionName"),
    *(moment + part for moment in _MOMENTS for part in ("Date", "Time")),
]
FIRST_YEAR = 1902  # anonymisers and databases write earlier dates for "unknown"

_FOR_PROCESSING = uid.DigitalXRayImageStorageForProcessing
_RADIOGRAPHS = (uid.ComputedRadiographyImageStorage, uid.DigitalXRayImageStorageForPresentation, _FOR_PROCESSING)
_DOSE_SHEET = re.compile(r"\b(?<!LOW )(DOSE|DOSIS)(\b|REPORT|BERICHT|INFO)|\b(EXAM|PATIENT) PROTOCOL\b")
_DOCUMENT = re.compile(r"\b(DOCUMENTS?|DOKUMENTE?|FORMS?|REQUEST|REQUISITION|REFERRAL|CONSENT|PAPERWORK|REPORT)\b")
_VIEW_WORDS = {
    "PA": r"P ?A|POSTERO ?ANTERIOR|POSTERIOR ANTERIOR",
    "AP": r"A ?P|ANTERO ?POSTERIOR|ANTERIOR POSTERIOR",
    "FRONTAL": r"FRONTAL|FACE",
    "LATERAL": r"LAT|LATERAL|LL|RL|SEITL|SEITLICH|PROFILE?",
}


class FileMetadata(NamedTuple):
    is_image: bool
    accession: str | None = None
    patient_id: str | None = None
    taken: datetime | None = None
    view: str | None = None
    modality: str | None = None
    fault: str | None = None  # why it is no radiograph to train on, whatever its modality
    is_original: bool = False  # stored as an X-ray device stores a radiograph
    is_capture: bool = False  # a secondary capture, which may show anything
    study_uid: str | None = None
    other_part: str | None = None  # why it is no image of the chest
    sex: str = ""
    age: str = ""
    site: str = ""


def read_metadata(file: BinaryIO) -> FileMetadata:
    with warnings.catch_warnings(action="ignore"):
        return describe(dcmread(file, stop_before_pixels=True, force=True, specific_tags=TAGS))


def describe(header: Dataset) -> FileMetadata:
    """What the header says. A DICOMDIR, structured report or presentation state has no rows, so it is no image."""
    kind = _text(header, "SOPClassUID")
    # A scanned film is a radiograph, though scanners give it the modality "other".
    is_film = _text(header, "ConversionType") == "DF"
    modality = _text(header, "Modality").upper()
    return FileMetadata(
        is_image=bool(_text(header, "Rows")),
        accession=_text(header, "AccessionNumber") or None,
        patient_id=_text(header, "PatientID") or None,
        taken=_taken(header),
        view=described_view(_text(header, "ViewPosition")) or described_view(_text(header, "SeriesDescription")),
        modality=None if is_film and modality in ("OT", "SC") else modality or None,
        fault=_fault(header, kind),
        is_original=kind in _RADIOGRAPHS,
        is_capture=kind.startswith(uid.SecondaryCaptureImageStorage) and not is_film,
        study_uid=_text(header, "StudyInstanceUID") or None,
        other_part=other_part(header),
        sex=_text(header, "PatientSex"),
        age=_age(header),
        site=_text(header, "InstitutionName"),
    )


def other_part(header: Dataset) -> str | None:
    """Why it is no image of the chest. Descriptions are free text, so they count only where no tag gives the part."""
    regions = [_text(item, "CodeMeaning") for item in header.get("AnatomicRegionSequence") or ()]
    stated = " ".join([_text(header, "BodyPartExamined"), *regions]).strip()
    names = [stated] if stated else [_text(header, "SeriesDescription"), _text(header, "StudyDescription")]
    return far_part(*map(_words, names))


def described_view(description: str) -> str | None:
    """The view that a series' name such as "Thorax p.a." gives. One such as "Chest PA and lateral" gives none."""
    words = _words(description)
    if re.search(r"\b(DECUB|OBL)", words):  # a lateral decubitus is a frontal view
        return None
    views = {view for view, pattern in _VIEW_WORDS.items() if re.search(rf"\b({pattern})\b", words)}
    if "LATERAL" in views:
        return "LATERAL" if len(views) == 1 else None
    directions = views - {"FRONTAL"}
    return directions.pop() if len(directions) == 1 else "FRONTAL" if views else None


def _fault(header: Dataset, kind: str) -> str | None:
    series, image_type = _words(_text(header, "SeriesDescription")), _words(_text(header, "ImageType"))
    # A radiograph's series may be named after its protocol, as in "Chest PA on request".
    named = image_type if described_view(series) else f"{series} / {image_type}"
    if _DOSE_SHEET.search(named):
        return "dose sheet"
    if _text(header, "ConversionType") == "SD" or _DOCUMENT.search(named):
        return "scanned form or other document"
    if re.search(r"\bSCREEN ?(SAVE|SHOT|CAPTURE)\b", f"{series} / {image_type}"):
        return "screen capture"
    if kind == _FOR_PROCESSING or _words(_text(header, "PresentationIntentType")) == "FOR PROCESSING":
        return "raw detector data, marked FOR PROCESSING"
    return None


def _taken(header: Dataset) -> datetime | None:
    for moment in _MOMENTS:
        try:
            day = DA(_text(header, f"{moment}Date"))
        except ValueError:
            continue
        if day and day.year >= FIRST_YEAR:
            try:
                time = TM(_text(header, f"{moment}Time").replace(":", ""))
            except ValueError:
                time = None
            return datetime.combine(day, time or datetime.min.time())
    return None


def _age(header: Dataset) -> str:
    """As the header states it, or else in years from the date of birth. Anonymisers write 000Y for "unknown"."""
    if (stated := _text(header, "PatientAge")).strip("0Y"):
        return stated
    born, taken = _text(header, "PatientBirthDate"), _taken(header)
    if taken and re.fullmatch(r"[0-9]{8}", born) and int(born[:4]) >= FIRST_YEAR:
        return str((int(f"{taken:%Y%m%d}") - int(born)) // 10_000)
    return ""


def tag_values(header: Dataset, keyword: str) -> list[object]:
    """A tag's values as a list, whether it has one or several. An absent tag gives [None]."""
    value = header.get(keyword)
    return list(value) if isinstance(value, MultiValue) else [value]


def _text(header: Dataset, keyword: str) -> str:
    value = header.get(keyword) or ""
    return " ".join(map(str, value)) if isinstance(value, MultiValue) else str(value).strip()


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).upper()))
