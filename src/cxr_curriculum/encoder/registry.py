"""Every kind of encoder by name, and what can be told of its weights without importing torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from cxr_curriculum.encoder.resnet.files import FILENAMES, is_standard_resnet
from cxr_curriculum.encoder.settings import RESNET, EncoderSettings
from cxr_curriculum.errors import UserError


def _model_files(source: str) -> tuple[str, ...]:
    """On the hub any one file tells the revision. A folder may hold shards, and files that are not the model's."""
    suffixes = (".json", ".safetensors", ".bin", ".pt", ".pth")
    found = sorted(file.name for file in Path(source).expanduser().glob("*") if file.suffix in suffixes)
    return tuple(found) or ("config.json",)


@dataclass(frozen=True)
class Kind:
    path: str  # of a subclass of Encoder
    recognises: Callable[[str], bool] = lambda source: False  # weights for which `encoder.kind` may be left out
    filenames: Callable[[str], tuple[str, ...]] = _model_files  # those of a source that the result depends on


# Weights go to the first that recognises them.
KINDS = {
    "resnet": Kind(RESNET, is_standard_resnet, lambda source: FILENAMES),
    "transformers": Kind(f"{__package__}.pretrained:PretrainedEncoder", lambda source: True),
    "export": Kind(f"{__package__}.exported:ExportedEncoder", filenames=lambda source: ("backbone.safetensors",)),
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
