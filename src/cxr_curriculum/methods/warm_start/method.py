"""`warm_start`: a pretrained language model that attends to an encoder's regions, as in CvT2DistilGPT2."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cxr_curriculum.curriculum.settings import DifficultySettings, Score
from cxr_curriculum.methods.interface import Check, Method, Prepared, Pretrained, recipe_defaults
from cxr_curriculum.methods.warm_start.settings import Start, WarmStartSettings
from cxr_curriculum.runtime.weights import checkpoint_memory_mb, checkpoint_names, locate


def check_decoder(weights: str, max_tokens: int) -> None:
    locate(weights, ["config.json"], "weights")  # a wrong name is told without waiting for torch
    from cxr_curriculum.methods.warm_start.trial import try_decoder

    try_decoder(weights, max_tokens)


class WarmStartMethod(Method):
    model = f"{__package__}.model:WarmStart"
    paper = "cvt2distilgpt2"
    Settings = WarmStartSettings
    has_stand_ins = True
    free_between_stages = ("dropout", "min_word_count", "examples.images")

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        return recipe_defaults(sections["warm_start"], sections)

    def needs(self, settings: WarmStartSettings) -> tuple[str, ...]:
        return ("regions", *settings.findings_needs)

    def grid_stage(self, settings: WarmStartSettings) -> int | None:
        return settings.findings_stage

    def parts(self, settings: WarmStartSettings) -> tuple[str, ...]:
        return ("projector", "decoder")

    def prepared(self, settings: WarmStartSettings, layout: str) -> dict[str, Prepared]:
        path = "{examples}/tokeniser{variant}.json"
        if settings.weights:
            function, values = f"{__package__}.loading:write_tokeniser", {"weights": settings.weights}
            vocabulary = Prepared(path, function, values=values, pretrained=self.pretrained(settings))
        else:
            counted = {"min_count": settings.examples.on(layout).min_word_count}
            vocabulary = Prepared(path, f"{__package__}.text:write_words", values=counted)
        return {"vocabulary": vocabulary} | settings.findings_files

    def pretrained(self, settings: WarmStartSettings) -> Pretrained | None:
        return Pretrained(settings.weights, checkpoint_names(settings.weights)) if settings.weights else None

    def memory_mb(self, settings: WarmStartSettings) -> int:
        """All of it learns, so beside the weights there are gradients, Adam's two averages and the best weights."""
        return 3 * checkpoint_memory_mb(settings.weights) if settings.weights else 0

    def blueprint(self, settings: WarmStartSettings, difficulty: DifficultySettings) -> Start:
        small = Start().small if settings.weights else settings.small
        return Start(weights=settings.weights, small=small, max_tokens=settings.max_tokens)

    def lengths(self, settings: WarmStartSettings) -> Score:
        return Score(path=f"{__package__}.text:token_counts", needs=("vocabulary",))

    def checks(self, settings: WarmStartSettings) -> list[Check]:
        weights, limit = settings.weights, settings.max_tokens
        name = f"warm_start {weights}, {limit} tokens"
        return [Check(name, partial(check_decoder, weights, limit), downloads=True)] if weights else []

    def miniature(self, folder: Path) -> dict[str, Any]:
        small = {"width": 32, "heads": 2, "layers": 1, "dropout": 0.01}
        training = {"learning_rate": 0.005, "schedule": "constant"}
        return {"weights": None, "small": small, "max_tokens": 24, "training": training}
