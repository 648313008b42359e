"""What `images` and `encoder.train` mean for one experiment: its method, its encoder's size, and its stored pixels."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from cxr_curriculum.config.model import Config
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.encoder.registry import KINDS, Kind, kind_of
from cxr_curriculum.encoder.settings import RESNET_50, STAGES, EncoderSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.end_to_end.method import Design, EndToEndMethod
from cxr_curriculum.methods.interface import Method
from cxr_curriculum.plan.exported import Exported

if TYPE_CHECKING:
    from cxr_curriculum.plan.experiments import Experiment


class SizedEncoder(EncoderSettings):
    """An encoder as its jobs make it."""

    size: int | None = None  # null is its own
    shrunk_from: int | None = None  # the stored size that it reads, if that is larger than it needs


def encoder_kind(config: Config, encoder: EncoderSettings) -> Kind:
    return kind_of(encoder, {name: own.path for name, own in config.extensions.encoders.items()})


def encoder_name(encoder: EncoderSettings) -> str:
    name = Path(encoder.start).name
    if encoder.kind == "export":  # whose folder is called after its seed
        return "the starting export's encoder"
    if encoder.kind and encoder.kind not in KINDS:
        return encoder.kind if encoder.start == RESNET_50 else f"{encoder.kind} {name}"
    return name


def _own_size(config: Config, encoder: EncoderSettings) -> int | None:
    return encoder_kind(config, encoder).size(encoder.start)


def sized(config: Config, encoder: EncoderSettings, size: int | None, shrunk_from: int | None = None) -> SizedEncoder:
    is_usual = size == STORED_SIZE and _own_size(config, encoder) == STORED_SIZE
    return SizedEncoder(**dict(encoder), size=None if is_usual else size, shrunk_from=shrunk_from)


def encoder_stored_size(config: Config, encoder: SizedEncoder) -> int:
    """The shorter side of the stored pixels that its features are made from."""
    return encoder.shrunk_from or max(STORED_SIZE, encoder.size or _own_size(config, encoder) or 0)


def stored_size(config: Config, experiment: "Experiment") -> int:
    """The shorter side of the stored pixels that its model reads, and so of those that its export decodes."""
    own = _own_size(config, experiment.encoder) if experiment.reads_encoder and not experiment.images.size else None
    return experiment.images.stored_size(own or STORED_SIZE)


def encoder_of(config: Config, experiment: "Experiment") -> SizedEncoder:
    """An export decodes each image once, so the frozen features that it reads come from that same copy."""
    encoder = sized(config, experiment.encoder, experiment.images.size)
    if experiment.images.augment.crop and "grids" in experiment.needs:
        side = stored_size(config, experiment)
        if side > encoder_stored_size(config, encoder):
            return encoder.model_copy(update={"shrunk_from": side})
    return encoder


def size_folder(size: int) -> str:
    """What follows `pixels` in the paths of pixels of this size."""
    return "" if size == STORED_SIZE else f"/{size}"


def pixel_files(config: Config, dataset: str, experiment: "Experiment") -> dict[str, str]:
    """The centre crops and the whole images that the experiment may read, by the name of that need."""
    pixels = f"results/{dataset}/pixels"
    return {
        "pixels": f"{pixels}{size_folder(experiment.images.side_before_crop())}.arrow",
        "radiographs": f"{pixels}{size_folder(stored_size(config, experiment))}/whole.arrow",
    }


def export_facts(config: Config, experiment: "Experiment") -> dict[str, Any]:
    """The fields of `Export` that say how it reads an image, and with whose code."""
    encoder = [encoder_kind(config, experiment.encoder).path] if experiment.reads_encoder else []
    return {
        "image_size": stored_size(config, experiment),
        "crop_size": experiment.images.side_before_crop(),
        "loads": sorted({*encoder, *experiment.method.loads(experiment.settings)}),
    }


def _features_in_training(method: Method, settings: Any) -> tuple[str, ...]:
    """The encoder's features that the loop's batches hold. Grids that a head is fitted on beforehand stay frozen."""
    needs = method.needs(settings)
    if last := tuple(need for need in needs if need in ("pooled", "regions")):
        return last
    is_fitted = any("grids" in file.needs for file in method.prepared(settings, "").values())
    return ("grids",) if "grids" in needs and "pixels" not in needs and not is_fitted else ()


def with_images(
    config: Config, experiment: "Experiment", own_keys: Collection[str] = (), key: str = ""
) -> "Experiment":
    """The experiment with a method that follows its `images` and `encoder.train`.

    Where one makes no sense, it is refused if it is among the experiment's `own_keys`. If it comes from a section of
    config.yaml, which all the papers' experiments share, it is left out.
    """
    method, settings, images, encoder = experiment.method, experiment.settings, experiment.images, experiment.encoder
    features, reads_pixels = _features_in_training(method, settings), "pixels" in method.needs(settings)
    grid_stage = method.grid_stage(settings) if features == ("grids",) else None

    def leave_out(setting: str, reason: str) -> None:
        if any(f"{each}.".startswith(f"{setting}.") for each in own_keys):
            raise UserError(f"`{key}.{setting}` would do nothing: `{experiment.model}` {reason}. Leave it out.")

    unread = "reads the pixels itself" if reads_pixels else "reads images only through heads fitted before it trains"
    if encoder.train != "none" and (
        not features or (encoder.train == "last_stage" and (grid_stage or STAGES) < STAGES)
    ):
        leave_out("encoder.train", f"reads stage {grid_stage}, and not the last" if features else unread)
        encoder = encoder.model_copy(update={"train": "none"})
    if images.augment and not features and not (reads_pixels and method.augments(settings)):
        leave_out("images.augment", f"{unread}, and does not augment them" if reads_pixels else unread)
        images = ImageSettings(size=images.size)

    start = experiment.init_from
    earlier = start and (start if isinstance(start, Exported) else start.method).model  # whose encoder it takes over
    if features and (images.augment or encoder.train != "none" or earlier == EndToEndMethod.model):
        kind = encoder_kind(config, encoder)
        design = Design(
            decoder=method.model,
            features=features,
            grid_stage=grid_stage,
            train=encoder.train,
            images=images,
            encoder_name=encoder_name(encoder),
        )
        is_stored = encoder.train == "last_stage" and kind.runs_last_stage_alone and not images.augment
        method = cast(Method, EndToEndMethod(method, design, kind.path, is_stored))
    return replace(experiment, method=method, settings=method.seeing(settings, images), images=images, encoder=encoder)
