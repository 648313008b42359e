"""GIT-CXR: a transformer that reads pixels or grids, and writes a report's impression and findings in word pieces."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cxr_curriculum.curriculum.settings import DifficultySettings, Score
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.requirements import wordnet_warning
from cxr_curriculum.methods.findings.settings import STAGE
from cxr_curriculum.methods.git import source
from cxr_curriculum.methods.git.architecture import VisionArchitecture
from cxr_curriculum.methods.git.settings import (
    GitExampleSettings,
    GitSettings,
    GitStart,
    GitVariant,
    SeeingGit,
    SmallGitSettings,
)
from cxr_curriculum.methods.interface import Check, ExampleSet, Method, Prepared, Pretrained


def check_weights(settings: GitSettings) -> None:
    """Refuse pretrained weights that are absent, half-written or unfit, fetching them if they are on the hub."""
    weights = settings.weights
    if weights is None:
        return
    shape = source.read_architecture(weights)
    if shape.views < 2:
        raise UserError(f"{weights} has no temporal embeddings, which two views need. {source.REMEDY}")
    if settings.text.max_tokens > shape.max_position_embeddings:
        raise UserError(f"{weights} reads {shape.max_position_embeddings} tokens at most. Lower `git.text.max_tokens`.")
    source.read_pieces(weights)
    source.weights_file(weights)


def check_start(settings: SeeingGit) -> None:
    check_weights(settings)
    check_size(settings)


def check_size(settings: SeeingGit) -> None:
    """Refuse a size that patches do not fill, and a tower that is larger than the images that it would be given."""
    size, small = settings.images.size, VisionArchitecture(image_size=settings.small.image_size)
    vision = source.read_architecture(settings.weights).vision_config if settings.weights else small
    if size and size % vision.patch_size:
        raise UserError(f"`images.size` is {size}, and this GIT needs a multiple of {vision.patch_size}. Change it.")
    if not size and (own := vision.image_size) > STORED_SIZE:
        raise UserError(f"This GIT reads {own} pixels, and images have {STORED_SIZE}. Set `images.size: {own}`.")


class GitMethod(Method):
    model = f"{__package__}.model:GitCxr"
    Settings = GitVariant
    paper = "gitcxr"
    describes_itself = True
    free_between_stages = ("dropout", "classifier_weight", "context_loss")

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        return sections["git"]

    def examples(self, settings: GitVariant, layout: str) -> ExampleSet:
        function = f"{__package__}.examples:git_examples"
        values = GitExampleSettings(views=settings.views, as_released=settings.as_released)
        return ExampleSet(name=f"git-{settings.views}", function=function, values=values, protocol="gitcxr")

    def needs(self, settings: GitVariant) -> tuple[str, ...]:
        images = ("grids",) if settings.reads_grids else ("pixels", *settings.findings_needs)
        return (*images, "labels") if settings.classifier else images

    def grid_stage(self, settings: GitVariant) -> int | None:
        return STAGE if settings.reads_grids else settings.findings_stage

    def augments(self, settings: GitVariant) -> bool:
        return True

    def seeing(self, settings: GitVariant, images: ImageSettings) -> SeeingGit:
        return SeeingGit(**dict(settings) | ({} if settings.reads_grids else {"images": images}))

    def parts(self, settings: GitVariant) -> tuple[str, ...]:
        return ("encoder", "projector", "decoder", *(["classifier"] if settings.classifier else []))

    def prepared(self, settings: GitVariant, layout: str) -> dict[str, Prepared]:
        values = {"weights": settings.weights, "size": settings.small.vocabulary}
        path, function = "{examples}/wordpiece{variant}.json", f"{__package__}.examples:write_pieces"
        vocabulary = Prepared(path, function, values=values, pretrained=self.pretrained(settings))
        return {"vocabulary": vocabulary} | settings.findings_files

    def pretrained(self, settings: GitVariant) -> Pretrained | None:
        return None if settings.weights is None else Pretrained(settings.weights, source.FILES)

    def blueprint(self, settings: SeeingGit, difficulty: DifficultySettings) -> GitStart:
        unused = {} if settings.context else {"context_tokens": 0, "context_loss": True}
        return GitStart(
            weights=settings.weights,
            small=settings.small if settings.weights is None else SmallGitSettings(),
            text=settings.text.model_copy(update=unused),
            images=settings.images,
            views=2 if settings.views == "mv" else 1,
            context=settings.context,
            as_released=settings.as_released,
            classifier_weight=settings.classifier_weight if settings.classifier else None,
        )

    def lengths(self, settings: GitVariant) -> Score:
        return Score(path=f"{__package__}.examples:piece_counts", needs=("vocabulary",))

    def checks(self, settings: SeeingGit) -> list[Check]:
        size = settings.images.size or (None if settings.weights else settings.small.image_size)
        return [
            Check(f"GIT weights{f' at {size} pixels' if size else ''}", partial(check_start, settings), downloads=True),
            Check("WordNet", wordnet_warning),
        ]

    def miniature(self, folder: Path) -> dict[str, Any]:
        small = {"width": 32, "heads": 2, "layers": 2, "image_size": 32, "dropout": 0.05}
        text, training = {"max_tokens": 48, "context_tokens": 8}, {"learning_rate": 0.005}
        return {
            "weights": None,
            "small": small,
            "text": text,
            "training": training,
            "context": True,
            "classifier": True,
        }

    def card(self, settings: GitVariant) -> dict[str, Any]:
        card = super().card(settings) | {"context": settings.context}
        return card if settings.reads_grids else card | {"framing": "centre-cropped"}
