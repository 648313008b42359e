"""`vlm`: an image-text-to-text checkpoint of transformers, tuned with LoRA to write a study's findings."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cxr_curriculum.curriculum.settings import DifficultySettings, Score
from cxr_curriculum.data.imaging.settings import ImageSettings
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.interface import TOWER, Check, ExampleSet, Method, MethodSettings, Prepared, Pretrained
from cxr_curriculum.methods.vlm.settings import SeeingVlm, VlmSettings, VlmStart
from cxr_curriculum.runtime.weights import checkpoint_memory_mb, checkpoint_names, locate


def check_checkpoint(start: VlmStart) -> str | None:
    if start.load_in_4bit and not find_spec("bitsandbytes"):
        raise UserError("`load_in_4bit` needs bitsandbytes. Install the extra `qlora`.")
    locate(start.weights, ["config.json"], "weights")  # a wrong name is told without waiting for torch
    from cxr_curriculum.methods.vlm.trial import try_checkpoint

    return try_checkpoint(start)


def _differences(start: VlmStart) -> str:
    """So that each distinct model is checked, under a name that tells it from the others."""
    changed = start.model_dump(mode="json", exclude_defaults=True, exclude={"weights"})
    return "".join(f", {key}: {value}".replace("'", "") for key, value in changed.items())


class VlmMethod(Method):
    model = f"{__package__}.model:Vlm"
    Settings = VlmSettings
    free_between_stages = ("dropout", "text", "precision", "load_in_4bit")

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        return sections["vlm"]

    def family(self, settings: VlmSettings, layout: str) -> ExampleSet:
        """CMCL's, so that it can be tested against the LSTMs whatever else it reads."""
        examples = settings.examples.model_copy(update={"images": settings.examples.images or "pair"})
        return super().examples(MethodSettings(examples=examples), layout)

    def examples(self, settings: VlmSettings, layout: str) -> ExampleSet:
        values = dict(self.family(settings, layout).values)
        values |= settings.start.model_dump(include={"views", "context", "prior"})
        return ExampleSet(name="vlm", function=f"{__package__}.examples:vlm_examples", values=values)

    def needs(self, settings: VlmSettings) -> tuple[str, ...]:
        return ("pixels", *settings.findings_needs)

    def grid_stage(self, settings: VlmSettings) -> int | None:
        return settings.findings_stage

    def augments(self, settings: VlmSettings) -> bool:
        return True

    def seeing(self, settings: VlmSettings, images: ImageSettings) -> SeeingVlm:
        return SeeingVlm(**dict(settings) | {"images": images})

    def parts(self, settings: VlmSettings) -> tuple[str, ...]:
        vision = {"none": (), "projector": ("projector",), "all": ("encoder", "projector")}
        return (*vision[settings.train_vision], "decoder")

    def prepared(self, settings: VlmSettings, layout: str) -> dict[str, Prepared]:
        made = partial(Prepared, values={"checkpoint": settings.start.checkpoint}, pretrained=self.pretrained(settings))
        files = {}
        if (stage := settings.stage) != "pixels":
            values = {"checkpoint": settings.start.checkpoint} | ({} if stage == "features" else {"stage": stage})
            function = f"{__package__}.tower:write_features"
            files[TOWER] = made("tower{variant}.npy", function, ("pixels",), values=values, device="gpu")
        files["lengths"] = made("{examples}/lengths{variant}.parquet", f"{__package__}.examples:write_lengths")
        return files | settings.findings_files

    def pretrained(self, settings: VlmSettings) -> Pretrained:
        return Pretrained(settings.weights, checkpoint_names(settings.weights))

    def memory_mb(self, settings: VlmSettings) -> int:
        return checkpoint_memory_mb(settings.weights)

    def blueprint(self, settings: VlmSettings, difficulty: DifficultySettings) -> VlmStart:
        return settings.start

    def lengths(self, settings: VlmSettings) -> Score:
        return Score(path=f"{__package__}.examples:token_counts", needs=("lengths",))

    def checks(self, settings: VlmSettings) -> list[Check]:
        start = settings.start
        return [Check(f"vlm {start.weights}{_differences(start)}", partial(check_checkpoint, start), downloads=True)]

    def miniature(self, folder: Path) -> dict[str, Any]:
        from cxr_curriculum.methods.vlm.miniature import write_miniature

        training = {"learning_rate": 0.01, "warmup_steps": 0}
        text = {"instruction": "Findings?", "report_tokens": 24}
        return {"weights": str(write_miniature(folder)), "context": True, "text": text, "training": training}

    def card(self, settings: VlmSettings) -> dict[str, Any]:
        framing = "centre-cropped and given to the checkpoint's processor"
        return super().card(settings) | {"context": settings.context, "prior": settings.prior, "framing": framing}
