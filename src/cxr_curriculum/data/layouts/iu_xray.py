"""IU X-Ray in the official, Kaggle or R2Gen layout, packed or unpacked, or a mix of them. A study is a patient."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cxr_curriculum.data.catalogue import Catalogue, split_by_patient
from cxr_curriculum.data.layouts.iu import kaggle, official, r2gen
from cxr_curriculum.data.layouts.iu.records import Record, image_id
from cxr_curriculum.data.reading.tree import File, list_files
from cxr_curriculum.data.settings import IuXraySettings
from cxr_curriculum.errors import UserError

log = logging.getLogger(__name__)

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".dcm")


def read_catalogue(root: Path, settings: IuXraySettings) -> Catalogue:
    files = list_files(root)
    annotation_file = _named(files, r2gen.ANNOTATION)
    annotation = r2gen.read_annotation(root, annotation_file, settings.encoding) if annotation_file else {}
    records, left_out = _read_reports(root, files, annotation, settings.encoding)
    image_files = _find_images(files, records, annotation)

    left_out |= {uid: "report names no image" for uid, record in records.items() if not record.views}
    if annotation and settings.r2gen_split:
        splits = {uid: split for uid, (split, _) in annotation.items()}
        left_out = dict.fromkeys(records.keys() - splits.keys(), "not in R2Gen's split") | left_out
        left_out = dict.fromkeys(splits.keys() - records.keys(), "in R2Gen's split but has no report") | left_out
    else:
        usable = [uid for uid in records if uid not in left_out]
        splits = dict(zip(usable, split_by_patient(usable, settings.split_seed), strict=True))

    studies, images = [], []
    for uid in sorted(records.keys() - left_out.keys(), key=_numeric):
        record = records[uid]
        text = {"findings": record.findings, "impression": record.impression, "indication": record.indication}
        coded = {"tags": record.tags, "mesh": record.mesh}
        studies.append({"study_id": uid, "patient_id": uid, "split": splits[uid], **coded, **text})
        for image, view in record.views.items():
            file = image_files.get(image, File(f"{image}.png"))
            place = {"path": file.path, "member": file.member}
            images.append({"image_id": image, "study_id": uid, "view": view, "guess_view": True, **place})
    exclusions = [{"id": uid, "reason": left_out[uid]} for uid in sorted(left_out, key=_numeric)]
    return Catalogue.of(studies, images, exclusions=exclusions)


def _numeric(uid: str) -> tuple[int, str]:
    return len(uid), uid


def _named(files: Sequence[File], name: str) -> File | None:
    """Of several files with this name, a loose one before a packed one, and then the one nearest the top."""
    found = (file for file in files if file.name.lower() == name)
    return min(found, key=lambda file: (file.member is not None, len(file.parts)), default=None)


def _read_reports(
    root: Path, files: Sequence[File], annotation: dict[str, tuple[str, r2gen.Entry]], encoding: str
) -> tuple[dict[str, Record], dict[str, str]]:
    """The records from the fullest source that is there, and by id why others are left out."""
    reports, projections = _named(files, kaggle.REPORTS), _named(files, kaggle.PROJECTIONS)
    left_out: dict[str, str] = {}
    if reports and projections:
        log.info("Reading the reports in %s.", reports.shown(root))
        records = kaggle.read_reports(root, reports, encoding)
    elif xml_files := official.report_files(files):
        log.info("Reading %d XML reports.", len(xml_files))
        records, left_out = official.read_reports(root, xml_files)
    elif reports:
        raise UserError(f"{root} has {kaggle.REPORTS} but not {kaggle.PROJECTIONS}, which names the images. Add it.")
    elif annotation:
        log.info("Reading the findings in %s, which has no impressions, indications or tags.", r2gen.ANNOTATION)
        records = {uid: Record(entry.report) for uid, (_, entry) in annotation.items()}
    else:
        raise UserError(
            f"{root} holds no IU X-Ray reports: no {kaggle.REPORTS}, NLMCXR_reports.tgz, N.xml or {r2gen.ANNOTATION}. "
            "Check `data_dir`, or fetch the official files with the target download_iu_xray."
        )
    for uid, views in (kaggle.read_projections(root, projections, encoding) if projections else {}).items():
        if uid in records:
            records[uid].views = views
        else:
            left_out.setdefault(uid, "images have no report")
    return records, left_out


def _find_images(
    files: Sequence[File], records: dict[str, Record], annotation: dict[str, tuple[str, r2gen.Entry]]
) -> dict[str, File]:
    """The files by image id. Where no image has its official name, the records are given R2Gen's images."""
    images = [file for file in reversed(files) if file.name.lower().endswith(IMAGE_SUFFIXES)]
    by_name = {image_id(file.name): file for file in images}
    if any(image in by_name for record in records.values() for image in record.views):
        return by_name
    by_folder = {image_id("/".join(file.parts[-2:])): file for file in images}
    listed = {uid: [image_id(path) for path in entry.image_path] for uid, (_, entry) in annotation.items()}
    named = any(record.views for record in records.values())
    if named and not any(image in by_folder for ids in listed.values() for image in ids):
        return by_name
    for uid, record in records.items():
        record.views = dict.fromkeys(listed.get(uid, ()))
    return by_folder
