"""The methods `transformer`, `r2gen` and `r2gen_cmn`, which write a report's findings from an encoder's regions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from cxr_curriculum.curriculum.settings import DifficultySettings
from cxr_curriculum.methods.interface import LARGE_LAYOUTS, Method, Prepared, recipe_defaults
from cxr_curriculum.methods.transformer.settings import (
    Architecture,
    Memory,
    R2GenCmnSettings,
    R2GenSettings,
    TransformerSettings,
)
from cxr_curriculum.runtime.schema import Section


def max_tokens_on(layout: str) -> int:
    return 100 if layout in LARGE_LAYOUTS else 60


def _schedule(epochs: int, step_epochs: int, step_factor: float) -> dict[str, float]:
    return {"epochs": epochs, "step_epochs": step_epochs, "step_factor": step_factor}


class TransformerMethod(Method):
    model = f"{__package__}.model:ReportTransformer"
    Settings: ClassVar[type[Section]] = TransformerSettings
    paper = "r2gen"
    has_stand_ins = True
    free_between_stages = ("dropout", "region_dropout", "ranking", "examples.images")
    memory: Memory = "none"
    section = "r2gen"
    # As the authors trained on IU X-Ray, and on MIMIC-CXR.
    usual_schedule, large_schedule = _schedule(100, 50, 0.1), _schedule(30, 1, 0.8)
    small_memory: ClassVar[dict[str, int]] = {}

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        own, layout = dict(sections[self.section]), sections["datasets"][sections["dataset"]].layout
        schedule = self.large_schedule if layout in LARGE_LAYOUTS else self.usual_schedule
        own["training"] = own["training"] | {key: own["training"][key] or value for key, value in schedule.items()}
        own["model"] = {key: own["model"][key] for key, _ in self.Settings.model_fields["model"].default}
        return recipe_defaults(own, sections)

    def needs(self, settings: TransformerSettings) -> tuple[str, ...]:
        return ("pooled", "regions", *settings.findings_needs)

    def grid_stage(self, settings: TransformerSettings) -> int | None:
        return settings.findings_stage

    def parts(self, settings: TransformerSettings) -> tuple[str, ...]:
        memory = () if self.memory == "none" else (self.memory,)
        layers = "projection", "region_layers", "embedding", "text_layers", "output"
        return *layers, *memory, *(("told",) if settings.is_told else ())

    def prepared(self, settings: TransformerSettings, layout: str) -> dict[str, Prepared]:
        values = {
            "min_count": settings.examples.on(layout).min_word_count,
            "max_tokens": settings.model.max_tokens or max_tokens_on(layout),
        }
        words = Prepared("{examples}/words{variant}.json", f"{__package__}.vocabulary:write_vocabulary", values=values)
        return {"vocabulary": words} | settings.findings_files

    def blueprint(self, settings: TransformerSettings, difficulty: DifficultySettings) -> Architecture:
        return Architecture(**dict(settings.model), memory=self.memory)

    def miniature(self, folder: Path) -> dict[str, Any]:
        shape = {"width": 32, "heads": 2, "layers": 1, "feed_forward": 32, "dropout": 0.01, "region_dropout": 0}
        training = {"learning_rate": 0.005, "schedule": "constant", "max_gradient_value": None}
        return {"model": shape | self.small_memory, "training": training}


class R2GenMethod(TransformerMethod):
    Settings = R2GenSettings
    memory = "relational"


class R2GenCmnMethod(TransformerMethod):
    Settings = R2GenCmnSettings
    memory = "shared"
    section = "r2gen_cmn"
    usual_schedule, large_schedule = _schedule(100, 10, 0.8), _schedule(30, 3, 0.8)
    small_memory: ClassVar[dict[str, int]] = {"slots": 16, "nearest": 4}
