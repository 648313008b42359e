"""`best`: two linear heads read findings and style from the images, and a consensus of drafted reports suits them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cxr_curriculum.curriculum.settings import DifficultySettings
from cxr_curriculum.methods.consensus.settings import ConsensusSettings
from cxr_curriculum.methods.interface import Method, Prepared
from cxr_curriculum.methods.lstm.method import word_vocabulary
from cxr_curriculum.runtime.schema import part_of
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings

_DECODING = (
    "a consensus of sampled reports. Which findings it states is read from the images. "
    "Their side, place and severity are not, so it states none"
)


class ConsensusMethod(Method):
    model = f"{__package__}.model:BestModel"
    Settings = ConsensusSettings

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        return sections["best"] | {"examples": sections["cmcl"]["examples"]}

    def cannot_sample(self, settings: ConsensusSettings) -> str:
        return "`best` chooses its reports by a search of its own. Tune another model, such as `cnn_hlstm`."

    def needs(self, settings: ConsensusSettings) -> tuple[str, ...]:
        return ("grids",)

    def grid_stage(self, settings: ConsensusSettings) -> int:
        return settings.stage

    def prepared(self, settings: ConsensusSettings, layout: str) -> dict[str, Prepared]:
        findings, styles, splits = "best/findings{variant}", "best/styles{variant}/seed{seed}", ("train", "val")
        write = f"{__package__}.targets:write_"
        penalty = part_of(settings, "penalty")
        return {
            "vocabulary": word_vocabulary(settings.examples, layout),
            "findings": Prepared(f"{findings}.parquet", f"{write}findings", splits),
            "styles": Prepared(f"{styles}.parquet", f"{write}styles", splits, {"styles": settings.styles}),
            "findings_head": Prepared(
                f"{findings}.safetensors", f"{write}findings_head", (*splits, "grids", "findings"), penalty
            ),
            "styles_head": Prepared(f"{styles}.safetensors", f"{write}styles_head", (*splits, "grids", "styles")),
        }

    def blueprint(self, settings: ConsensusSettings, difficulty: DifficultySettings) -> BaseModel:
        return part_of(settings, "stage", "styles", "model", "writing", "thresholds")

    def training(self, settings: ConsensusSettings) -> TrainingSettings:
        return TrainingSettings(**dict(settings.training))

    def search(self, settings: ConsensusSettings) -> SearchSettings:
        return SearchSettings()

    def miniature(self, folder: Path) -> dict[str, Any]:
        return {
            "styles": 2,
            "model": {"width": 32},
            "training": {"learning_rate": 0.02},
            "writing": {"drafts": 8, "revisions": 1},
        }

    def card(self, settings: ConsensusSettings) -> dict[str, Any]:
        return super().card(settings) | {"decoding": _DECODING}
