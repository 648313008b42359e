"""Every kind of encoder by name, and what can be told of its weights without importing torch."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.encoder.resnet.files import FILENAMES, is_standard_resnet, options_of, side_of
from cxr_curriculum.encoder.settings import RESNET, EncoderSettings
from cxr_curriculum.errors import UserError

_BACKBONE = "backbone.safetensors"


def _model_files(source: str) -> tuple[str, ...]:
    """On the hub any one file tells the revision. A folder may hold shards, and files that are not the model's."""
    suffixes = (".json", ".safetensors", ".bin", ".pt", ".pth")
    found = sorted(file.name for file in Path(source).expanduser().glob("*") if file.suffix in suffixes)
    return tuple(found) or ("config.json",)


@cache
def _stated_size(source: str) -> int | None:
    """The side of the image, as timm's config or transformers' image processor states it."""
    if sizes := (options_of(source, "config.json").get("pretrained_cfg") or {}).get("input_size"):
        return side_of(sizes[-1])
    processor = options_of(source, "preprocessor_config.json")
    cropped = processor.get("crop_size") if processor.get("do_center_crop", True) else None
    return side_of(cropped or processor.get("size"))


def _exported_size(source: str) -> int | None:
    from safetensors import safe_open

    with suppress(Exception), safe_open(Path(source, _BACKBONE), "numpy") as file:  # `check_export` tells any fault
        described = json.loads(file.get_tensor("encoder.json").tobytes())
        return described.get("size") or described["recipe"]["size"]
    return None


@dataclass(frozen=True)
class Kind:
    path: str  # of a subclass of Encoder
    recognises: Callable[[str], bool] = lambda source: False  # weights for which `encoder.kind` may be left out
    filenames: Callable[[str], tuple[str, ...]] = _model_files  # those of a source that the result depends on
    size: Callable[[str], int | None] = lambda source: None  # of the images that these weights read, if it can be told
    runs_last_stage_alone: bool = False  # from the stored output of the stage before: see `Encoder.tuning`


# Weights go to the first that recognises them.
KINDS = {
    "resnet": Kind(RESNET, is_standard_resnet, lambda source: FILENAMES, lambda source: STORED_SIZE, True),
    "transformers": Kind(f"{__package__}.pretrained:PretrainedEncoder", lambda source: True, size=_stated_size),
    "export": Kind(
        f"{__package__}.exported:ExportedEncoder", filenames=lambda source: (_BACKBONE,), size=_exported_size
    ),
}


def kind_of(settings: EncoderSettings, own: Mapping[str, str]) -> Kind:
    """`own` are the import paths under `extensions.encoders`."""
    kinds = KINDS | {name: Kind(path) for name, path in own.items()}
    if settings.kind is None:
        return next(kind for kind in kinds.values() if kind.recognises(settings.start))
    if settings.kind not in kinds:
        raise UserError(
            f"`encoder.kind` is `{settings.kind}`, which is unknown. "
            f"Choose from {', '.join(kinds)}, or add it to `extensions.encoders`."
        )
    return kinds[settings.kind]
