"""The National Library of Medicine's IU X-Ray: one XML file a report, naming its images but not their views."""

import re
from collections.abc import Sequence
from pathlib import Path

from defusedxml import ElementTree

from cxr_curriculum.data.layouts.iu.records import Record, image_id, mesh_codes
from cxr_curriculum.data.limits import MAX_REPORT_BYTES, REPORT_TOO_LONG
from cxr_curriculum.data.reading.tree import File, read_files


def report_files(files: Sequence[File]) -> dict[str, File]:
    found: dict[str, File] = {}
    for file in files:
        if match := re.fullmatch(r"(\d+)\.xml", file.name, re.IGNORECASE):
            found.setdefault(match[1], file)
    return found


def read_reports(root: Path, files: dict[str, File]) -> tuple[dict[str, Record], dict[str, str]]:
    """Each study's record, and the reason for each file that gave none. Both are keyed by the study's id."""
    refused = {uid: REPORT_TOO_LONG for uid, file in files.items() if file.size > MAX_REPORT_BYTES}
    wanted = {file: uid for uid, file in files.items() if uid not in refused}
    records = {}
    for file, content in read_files(root, wanted):
        try:
            records[wanted[file]] = _parse(content)
        except (ElementTree.ParseError, ValueError, LookupError):
            refused[wanted[file]] = "report is not well-formed XML, or declares entities"
    return records, refused


def _parse(content: bytes) -> Record:
    report = ElementTree.fromstring(content)
    sections = {part.get("Label", "").lower(): "".join(part.itertext()) for part in report.iter("AbstractText")}
    return Record(
        sections.get("findings"),
        sections.get("impression"),
        sections.get("indication"),
        mesh_codes(term.text or "" for term in report.iter("major")),
        {image_id(image.attrib["id"]): None for image in report.iter("parentImage")},
    )
