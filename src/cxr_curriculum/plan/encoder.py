"""The encoders that the experiments use: which files each is made from, and whether they work."""

from functools import cache
from pathlib import Path
from typing import Any

from cxr_curriculum.config.model import Config
from cxr_curriculum.encoder.registry import KINDS, Kind, kind_of
from cxr_curriculum.encoder.settings import RESNET, RESNET_50, EncoderSettings
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.runtime.store.files import digest_of
from cxr_curriculum.runtime.weights import identity

CHEXPERT = "chexpert"


def encoder_variant(config: Config, encoder: EncoderSettings) -> str:
    """Its files are in `encoder<variant>/`. That of config.yaml itself has no suffix."""
    unsaid = {"gpu_batch_size"} if encoder.kind or config.encoder.kind else {"gpu_batch_size", "kind"}
    own, usual = (each.model_dump(mode="json", exclude=unsaid) for each in (encoder, config.encoder))
    return "" if own == usual else f"-{digest_of(own)[:8]}"


@cache
def encoders_of(config: Config) -> dict[str, EncoderSettings]:
    """By variant."""
    encoders = {"": config.encoder}
    for experiment in experiments_of(config).values():
        encoders.setdefault(encoder_variant(config, experiment.encoder), experiment.encoder)
    return encoders


def is_tuned(encoder: EncoderSettings) -> bool:
    return encoder.source != "checkpoint" and encoder.depth != "head"


def encoder_kind(config: Config, encoder: EncoderSettings) -> Kind:
    return kind_of(encoder, {name: own.path for name, own in config.extensions.encoders.items()})


@stop_on_mistake()
def starting_point(config: Config, encoder: EncoderSettings) -> dict[str, Any]:
    """For the spec of a job that reads the starting weights. The default kind goes unsaid among its values."""
    kind = encoder_kind(config, encoder)
    content = {"weights": identity(encoder.start, kind.filenames(encoder.start))}
    return {"loads": [kind.path], "content": content} | ({} if kind.path == RESNET else {"encoder": kind.path})


def _teaching_folder(config: Config, dataset: str, variant: str) -> str:
    """Where the encoder learns. CheXpert teaches every dataset of the preset but the one whose test images it holds."""
    shared = encoders_of(config)[variant].source == "chexpert" and config.datasets[dataset].layout != "chexpert_plus"
    teacher = CHEXPERT if shared else dataset
    return f"{config.work_folder(teacher)}/encoder{variant}"


def tuned_backbone(config: Config, dataset: str, variant: str) -> list[str]:
    tuned = is_tuned(encoders_of(config)[variant])
    return [f"{_teaching_folder(config, dataset, variant)}/tuned/backbone.safetensors"] if tuned else []


def head_file(config: Config, dataset: str, variant: str) -> str:
    encoder = encoders_of(config)[variant]
    folder = "/tuned" if is_tuned(encoder) else "/checkpoint" if encoder.checkpoint else ""
    return f"{_teaching_folder(config, dataset, variant)}{folder}/head.safetensors"


def describe_backbone(encoder: EncoderSettings) -> str:
    """For the `encoder` column of tables."""
    name = Path(encoder.start).name
    if encoder.kind and encoder.kind not in KINDS:
        name = encoder.kind if encoder.start == RESNET_50 else f"{encoder.kind} {name}"
    if encoder.checkpoint:
        return f"checkpoint {name}"
    if not is_tuned(encoder):
        return f"{name}, frozen"
    part = "all layers" if encoder.depth == "all" else "last stage"
    return f"{name}, {part} tuned on {'CheXpert' if encoder.source == 'chexpert' else 'own labels'}"


def check_encoder(config: Config, encoder: EncoderSettings) -> str | None:
    """Uses the encoder as its jobs will, and may give a warning. Fetches hub weights that are not in the cache."""
    from cxr_curriculum.encoder.trial import try_encoder

    variant = encoder_variant(config, encoder)
    users = [each for each in experiments_of(config).values() if encoder_variant(config, each.encoder) == variant]
    stages = {stage for each in users if (stage := each.method.grid_stage(each.settings))}
    return try_encoder(encoder_kind(config, encoder).path, encoder, stages)


def check_chexpert(config: Config) -> None:
    has_place = config.data_dir is not None or config.datasets[CHEXPERT].root is not None
    if has_place and config.root(CHEXPERT).exists():
        return
    cause = f"{config.root(CHEXPERT)} does not exist" if has_place else "no folder is set for it"
    raise UserError(
        f"The encoder is fine-tuned on CheXpert, but {cause}. Set `datasets.chexpert.root` to your copy; "
        "or set `encoder.source` to `own`, to learn from this dataset's labels, or to `checkpoint`, to use weights "
        "of your own; or choose preset=cpu."
    )
