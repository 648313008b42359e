"""CMCL's six LSTM models, which read a frozen encoder's features and write a report's findings word by word."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cxr_curriculum.curriculum.settings import DifficultySettings
from cxr_curriculum.methods.interface import ExampleSettings, Method, Prepared
from cxr_curriculum.methods.lstm.settings import STATEMENTS, LstmMethodSettings, LstmStart, ModelChoice

LSTM_MODELS = {
    "nic": ModelChoice(path=f"{__package__}.flat:Nic"),
    "spatial_attention": ModelChoice(path=f"{__package__}.spatial:SpatialAttention", needs=("regions",)),
    "adaptive_attention": ModelChoice(path=f"{__package__}.spatial:AdaptiveAttention", needs=("regions",)),
    "cnn_hlstm": ModelChoice(path=f"{__package__}.hierarchical:CnnHlstm"),
    "hlstm_att_dual": ModelChoice(path=f"{__package__}.attending:HlstmAttDual", needs=("regions", "abnormal")),
    "co_attention": ModelChoice(path=f"{__package__}.attending:CoAttention", needs=("regions", "tags")),
}
_HIERARCHICAL = [LSTM_MODELS[name].path for name in ("cnn_hlstm", "hlstm_att_dual", "co_attention")]


def word_vocabulary(examples: ExampleSettings, layout: str) -> Prepared:
    values = {"min_count": examples.on(layout).min_word_count}
    return Prepared("{examples}/vocabulary{variant}.json", f"{__package__}.examples:write_vocabulary", values=values)


class LstmMethod(Method):
    Settings = LstmMethodSettings
    paper = "cmcl"
    d4_judge = "cnn_hlstm"

    def __init__(self, choice: ModelChoice) -> None:
        self.model, self.fields = choice.path, choice.needs

    def defaults(self, sections: Mapping[str, Any]) -> dict[str, Any]:
        return sections["cmcl"]

    def needs(self, settings: LstmMethodSettings) -> tuple[str, ...]:
        pooled = ("pooled",) if settings.model.reads == "pooled" else ()
        return pooled + (("regions",) if "regions" in self.fields else ()) + settings.head.findings_needs

    def grid_stage(self, settings: LstmMethodSettings) -> int | None:
        return settings.head.findings_stage

    def cannot_sample(self, settings: LstmMethodSettings) -> str | None:
        if not (settings.is_told and self.model in _HIERARCHICAL):
            return None
        return "a hierarchical LSTM that is told the findings has its sentences vetted. Set `findings: none`."

    def loads(self, settings: LstmMethodSettings) -> tuple[str, ...]:
        return (STATEMENTS,) if settings.is_told else ()

    def prepared(self, settings: LstmMethodSettings, layout: str) -> dict[str, Prepared]:
        files = {"vocabulary": word_vocabulary(settings.examples, layout)} | settings.head.findings_files
        if "tags" in self.fields:
            # IU X-Ray has its own tags; elsewhere the observations serve.
            needs = ("studies",) if layout == "iu_xray" else ("studies", "labels")
            files["tags"] = Prepared("{examples}/tags{variant}.parquet", f"{__package__}.examples:write_tags", needs)
        return files

    def blueprint(self, settings: LstmMethodSettings, difficulty: DifficultySettings) -> LstmStart:
        normal_words = difficulty.normal_words if "abnormal" in self.fields else ()
        return LstmStart(**dict(settings.model), normal_words=normal_words)

    def miniature(self, folder: Path) -> dict[str, Any]:
        return {"model": {"width": 96}, "training": {"learning_rate": 0.005}}
