"""The encoders that the experiments use: which files each is made from, and whether they work."""

from functools import cache
from typing import Any, get_args

from cxr_curriculum.config.model import Config
from cxr_curriculum.encoder.settings import RESNET, Depth, EncoderSettings
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.experiments import Experiment, experiments_of
from cxr_curriculum.plan.images import SizedEncoder, encoder_kind, encoder_name, encoder_of, encoder_stored_size, sized
from cxr_curriculum.plan.specs import spec
from cxr_curriculum.runtime.schema import Section
from cxr_curriculum.runtime.store.files import digest_of
from cxr_curriculum.runtime.weights import identity

CHEXPERT = "chexpert"


def encoder_variant(config: Config, experiment: Experiment) -> str:
    """The suffix of its encoder's folder, `encoder<variant>/`. It is empty for the encoder of config.yaml itself."""
    if experiment.encoder is config.encoder and experiment.images == config.images and not config.images.augment:
        return ""  # as for most experiments, and this is asked a thousand times
    own, usual = (
        each.model_dump(mode="json", exclude={"gpu_batch_size", "train"}, exclude_defaults=True)
        for each in (encoder_of(config, experiment), sized(config, config.encoder, config.images.size))
    )
    return "" if own == usual else f"-{digest_of(own)[:8]}"


@cache
def encoders_of(config: Config) -> dict[str, SizedEncoder]:
    """Each distinct encoder of the experiments, by the suffix of its folder."""
    encoders = {"": sized(config, config.encoder, config.images.size)}
    for experiment in experiments_of(config).values():
        encoders.setdefault(encoder_variant(config, experiment), encoder_of(config, experiment))
    return encoders


def is_tuned(encoder: EncoderSettings) -> bool:
    return encoder.source != "checkpoint" and encoder.depth != "head"


class _Reader(Section):
    encoder: str = RESNET  # the import path of the class that reads the weights
    size: int | None = None


@stop_on_mistake()
def encoder_spec(script: str, config: Config, encoder: SizedEncoder, /, **values: Any) -> str:
    """`spec` for a script that reads the encoder's starting weights."""
    kind = encoder_kind(config, encoder)
    content = {"weights": identity(encoder.start, kind.filenames(encoder.start))}
    return spec(script, _Reader(encoder=kind.path, size=encoder.size), loads=[kind.path], content=content, **values)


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


def describe_backbone(encoder: EncoderSettings, size: int | None = None) -> str:
    """The words for the `encoder` column of tables."""
    name = encoder_name(encoder) + (f" at {size} px" if size else "")
    if encoder.checkpoint:
        return f"checkpoint {name}"
    if not is_tuned(encoder):
        return f"{name}, frozen"
    part = "all layers" if encoder.depth == "all" else "last stage"
    return f"{name}, {part} tuned on {'CheXpert' if encoder.source == 'chexpert' else 'own labels'}"


def check_encoder(config: Config, variant: str) -> str | None:
    """Uses the encoder as its jobs will, and may give a warning. Fetches hub weights that are not in the cache."""
    from cxr_curriculum.encoder.trial import try_encoder

    encoder = encoders_of(config)[variant]
    users = [each for each in experiments_of(config).values() if encoder_variant(config, each) == variant]
    stages = {stage for each in users if (stage := each.method.grid_stage(each.settings))}
    learning = {encoder.depth if is_tuned(encoder) else None, *(each.encoder.train for each in users)}
    depths = [depth for depth in get_args(Depth) if depth in learning]
    size = try_encoder(encoder_kind(config, encoder).path, encoder, encoder.size, stages, depths)
    if size <= (stored := encoder_stored_size(config, encoder)):
        return None
    return f"{encoder_name(encoder)} reads {size} pixels, which are enlarged from {stored}. Set `images.size: {size}`."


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
