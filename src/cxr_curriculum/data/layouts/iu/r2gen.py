"""R2Gen's IU X-Ray: annotation.json, with the usual split, the findings and the paths `<id>/0.png`."""

from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from cxr_curriculum.data.catalogue import SPLITS
from cxr_curriculum.data.layouts.iu.records import study_id
from cxr_curriculum.data.reading.tree import File, read_files
from cxr_curriculum.errors import UserError

ANNOTATION = "annotation.json"


class Entry(BaseModel):
    id: str
    report: str | None = None
    image_path: list[str] = []


def read_annotation(root: Path, file: File, encoding: str) -> dict[str, tuple[str, Entry]]:
    """Each study's split and entry, keyed by its id."""
    shape = f"It should hold the lists {', '.join(SPLITS)}, of entries with `id`, `report` and `image_path`."
    try:
        text = dict(read_files(root, [file]))[file].decode(encoding)
        listed = TypeAdapter(dict[str, list[Entry]]).validate_json(text)
    except UnicodeError:
        raise UserError(f"{file.shown(root)} is not {encoding} text. Set the dataset's `encoding`.") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise UserError(f"{file.shown(root)} is not R2Gen's annotation: at {place}, {first['msg']}. {shape}") from None
    entries: dict[str, tuple[str, Entry]] = {}
    for split, group in listed.items():
        if split not in SPLITS:
            raise UserError(f"{file.shown(root)} has the split {split!r}. {shape}")
        for entry in group:
            if (uid := study_id(entry.id)) in entries:
                raise UserError(
                    f"{file.shown(root)} lists patient {uid} ({entry.id}) in {entries[uid][0]} and again in {split}. "
                    "List each patient once."
                )
            entries[uid] = split, entry
    return entries
