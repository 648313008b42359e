"""Finds the files that a labeller needs, without importing torch, so that their absence stops a run at its start."""

from pathlib import Path
from typing import NamedTuple

from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.settings import LABELLERS, LabellerSettings
from cxr_curriculum.runtime.registry import load
from cxr_curriculum.runtime.weights import check_complete, identity, locate

CHECKPOINT_NAME = "chexbert.pth"
ALTERNATIVE = "Without CheXbert, choose the labeller `rules` (`labeller.name`, or --labeller)."


class ChexbertFiles(NamedTuple):
    checkpoint: Path
    config: Path
    vocabulary: Path


def chexbert_files(settings: LabellerSettings) -> ChexbertFiles:
    try:
        checkpoint = Path(settings.weights).expanduser()
        if not checkpoint.is_file():
            if checkpoint.suffix in (".pth", ".pt", ".bin"):
                raise UserError(f"{settings.weights} does not exist. Set `labeller.weights` to CheXbert's checkpoint.")
            checkpoint = locate(settings.weights, [CHECKPOINT_NAME], "labeller.weights")
        check_complete(checkpoint)
        config, vocabulary = (locate(settings.bert, [name], "labeller.bert") for name in ("config.json", "vocab.txt"))
    except UserError as error:
        raise UserError(f"{error} {ALTERNATIVE}") from None
    return ChexbertFiles(checkpoint, config, vocabulary)


def chexbert_identity(settings: LabellerSettings) -> dict[str, list[str]]:
    return {
        "weights": identity(settings.weights, (CHECKPOINT_NAME,)),
        "bert": identity(settings.bert, ("config.json", "vocab.txt")),
    }


def labeller_identity(settings: LabellerSettings) -> dict[str, list[str]]:
    """The content or revision of the labeller's files, so that replacing one labels everything again."""
    path = LABELLERS[settings.name].identity
    return load(path)(settings) if path else {}


def check_labeller(settings: LabellerSettings) -> None:
    """Raise a UserError if the labeller could not run. Files on the hub are fetched now."""
    if path := LABELLERS[settings.name].check:
        load(path)(settings)
