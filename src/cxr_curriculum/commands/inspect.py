"""`cxr inspect`: see one report or image as the pipeline does."""

import json
from pathlib import Path
from typing import Annotated

import typer

from cxr_curriculum.data.limits import MAX_REPORT_BYTES, MAX_REPORT_CHARACTERS, REPORT_TOO_LONG
from cxr_curriculum.data.settings import PixelRecipe
from cxr_curriculum.errors import UserError

IMAGE_SUFFIXES = (".dcm", ".dicom", ".jpg", ".jpeg", ".png")


def inspect(
    file: Annotated[Path, typer.Argument(help="A report as plain text, or a DICOM, JPEG or PNG image.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write the decoded image, at its own size, to this PNG.")] = None,
    recipe: Annotated[PixelRecipe, typer.Option(help="How DICOM values become grey levels.")] = "windowed",
    encoding: Annotated[str, typer.Option(help="The report's encoding.")] = "utf-8-sig",
) -> None:
    """Show a report's sections and abnormal sentences, or decode an image."""
    from cxr_curriculum.data.imaging.decode import RASTER_SIGNATURES, SIGNATURE_BYTES, is_dicom

    with file.open("rb") as opened:
        start = opened.read(SIGNATURE_BYTES)
    if out or file.suffix.lower() in IMAGE_SUFFIXES or is_dicom(start) or start.startswith(RASTER_SIGNATURES):
        found = _inspect_image(file, recipe, out)
    else:
        found = _inspect_report(file, encoding)
    if as_json:
        print(json.dumps(found))
        return
    for name, value in (found.pop("sections", {}) | found).items():
        print(f"{name.replace('_', ' ')}: {('; '.join(value) or 'none') if isinstance(value, list) else value}")


def _inspect_report(file: Path, encoding: str) -> dict:
    from cxr_curriculum.curriculum.settings import DifficultySettings
    from cxr_curriculum.data.text.sections import parse_report
    from cxr_curriculum.data.text.words import count_abnormal

    try:
        text = None if file.stat().st_size > MAX_REPORT_BYTES else file.read_text(encoding=encoding)
    except UnicodeError:
        raise UserError(f"{file} is not {encoding} text. Name its encoding, as in --encoding cp1252.") from None
    except LookupError:
        raise UserError(f"--encoding {encoding} is not a known encoding. Try utf-8-sig, cp1252 or utf-16.") from None
    if text is None or len(text) > MAX_REPORT_CHARACTERS:
        raise UserError(f"{file}: {REPORT_TOO_LONG}. Give a file that holds one report.")
    if "\0" in text:
        raise UserError(f"{file} is not {encoding} text: it holds zero bytes. If it is UTF-16, add --encoding utf-16.")
    sections, unknown = parse_report(text)
    abnormal = count_abnormal(sections.get("findings", ""), DifficultySettings().normal_words)
    return {"sections": sections, "abnormal_sentences": abnormal} | (
        {"unknown_headers": list(unknown)} if unknown else {}
    )


def _inspect_image(file: Path, recipe: PixelRecipe, out: Path | None) -> dict:
    from PIL import Image

    from cxr_curriculum.data.imaging.isolation import read_isolated
    from cxr_curriculum.storage import atomic

    if out and out.exists() and out.samefile(file):
        raise UserError(f"--out would overwrite {file}. Name another file.")
    if out and (out.suffix.lower() != ".png" or out.is_dir()):
        raise UserError(f"--out {out} is not a PNG file's name. Give a name that ends in .png.")
    decoded = read_isolated(file, recipe)
    if out:
        with atomic(out) as scratch:
            Image.fromarray(decoded.pixels).save(scratch)
    found = {"height": decoded.shape[0], "width": decoded.shape[1], "view": decoded.view, "notes": list(decoded.notes)}
    return found | ({"left_out": decoded.other_part} if decoded.other_part else {})
