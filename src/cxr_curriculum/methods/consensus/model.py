"""`best`: two linear heads read the findings and the likely style from the images, and the report is chosen to suit."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, Self

import numpy as np
import polars as pl
import torch
from pydantic import BaseModel
from safetensors.torch import load_file
from torch import nn

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.evaluation.clinical import label_counts, micro
from cxr_curriculum.evaluation.overlap.rouge import COCO_BETA, rouge_l
from cxr_curriculum.evaluation.selection import validation_scores
from cxr_curriculum.methods.consensus.candidates import Candidates, find_candidates
from cxr_curriculum.methods.consensus.drafter import Drafter, DraftExamples
from cxr_curriculum.methods.consensus.settings import BestSettings, WritingSettings
from cxr_curriculum.methods.consensus.targets import texts_of
from cxr_curriculum.methods.findings.grids import ExampleGrids
from cxr_curriculum.methods.findings.head import stated_findings, validation_threshold
from cxr_curriculum.methods.lstm.settings import LstmSettings
from cxr_curriculum.methods.lstm.vocabulary import Vocabulary
from cxr_curriculum.training.protocol import ReportModel, report_losses
from cxr_curriculum.training.settings import SearchSettings

log = logging.getLogger(__name__)
CHUNK = 512  # examples whose features are in memory at a time


class BestBlueprint(BaseModel):
    """All but the weights. It is stored in model.json."""

    family: Literal["best"] = "best"
    description: str
    vocabulary: Vocabulary
    stage: int
    views: int
    features: int  # of all views together
    style_shares: list[float]  # of the training reports
    lstm: LstmSettings
    writing: WritingSettings
    seed: int
    threshold: float = 0.5  # a finding is reported above this probability
    thresholds: dict[str, float] = {}  # or above its own
    validation: dict[str, float] = {}

    def reported(self, probabilities: np.ndarray) -> np.ndarray:
        limits = [self.thresholds.get(name, self.threshold) for name in ABNORMAL]
        return probabilities > np.array(limits, probabilities.dtype)


def _scores(validation: pl.DataFrame, reports: Sequence[str]) -> dict[str, float]:
    references, written = [text.split() for text in texts_of(validation)], [text.split() for text in reports]
    counts = label_counts(validation["findings"].to_numpy(), stated_findings(pl.Series(reports))).sum(0)
    return {
        "bleu4": validation_scores(validation["reference"].to_list(), reports, "bleu4")["bleu4"],
        "rouge_l": float(np.mean([rouge_l(*pair, COCO_BETA) for pair in zip(references, written, strict=True)])),
        "f1_abnormal": float(micro(counts)["f1"]),
        "length_ratio": sum(map(len, written)) / sum(map(len, references)),
        "distinct": len(set(reports)) / len(reports),
    }


def _with_targets(table: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
    return table.join(inputs["findings"].join(inputs["styles"], on="id"), on="id", maintain_order="left")


class BestModel(ReportModel):
    settings_key = "best"

    def __init__(self, blueprint: BestBlueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        self.drafter = Drafter(blueprint.vocabulary, len(blueprint.style_shares), blueprint.lstm)
        self.findings = nn.Linear(blueprint.features, len(ABNORMAL))
        self.styles = nn.Linear(blueprint.features, len(blueprint.style_shares))
        self._found: dict[tuple[bool, ...], Candidates] = {}

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        recipe = BestSettings.model_validate(settings)
        findings_head, style_head = load_file(inputs["findings_head"]), load_file(inputs["styles_head"])
        styles, size = style_head["weight"].shape
        counts = np.bincount(_with_targets(training, inputs)["style"], minlength=styles)
        read = f"findings and {styles} styles read from stage {recipe.stage}"
        read += ", with thresholds by finding" if recipe.thresholds else ""
        model = cls(
            BestBlueprint(
                description=f"{read}, LSTM of width {recipe.model.width}",
                vocabulary=Vocabulary(**inputs["vocabulary"]),
                stage=recipe.stage,
                views=len(training["images"][0]),
                features=size,
                style_shares=(counts / len(training)).tolist(),
                lstm=recipe.model,
                writing=recipe.writing,
                seed=seed,
                thresholds=recipe.thresholds,
            )
        )
        model.findings.load_state_dict(findings_head)
        model.styles.load_state_dict(style_head)
        return model

    def describe(self) -> dict[str, Any]:
        return self.blueprint.model_dump(mode="json")

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        return cls(BestBlueprint.model_validate(described))

    @property
    def learner(self) -> Drafter:
        return self.drafter

    def inherited_inputs(self) -> dict[str, Any]:
        return {"vocabulary": asdict(self.blueprint.vocabulary)}

    def start_from(self, earlier: ReportModel) -> None:
        """The heads stay its own, since its data and seed have given the styles other meanings."""
        self.drafter.load_state_dict(earlier.learner.state_dict())

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> DraftExamples:
        return DraftExamples(_with_targets(table, inputs), self.blueprint.vocabulary)

    def after_training(self, validation: pl.DataFrame, inputs: Inputs) -> None:
        """Fills in the blueprint's `threshold`, and the `validation` scores that it gives."""
        blueprint, validation = self.blueprint, _with_targets(validation, inputs)
        probabilities, _ = self.read(ExampleGrids.of(validation, inputs))
        blueprint.threshold = validation_threshold(probabilities, validation["findings"].to_numpy())
        blueprint.validation = _scores(validation, self.write_reports(validation, inputs, SearchSettings()))
        log.info("Threshold %.3f. On validation: %s", blueprint.threshold, blueprint.validation)

    def _candidates(self, findings: tuple[bool, ...]) -> Candidates:
        """The candidates for a set of findings. They are kept, since the search takes a few seconds."""
        if findings not in self._found:
            plan = self.blueprint
            self._found[findings] = find_candidates(
                self.drafter.eval(), findings, plan.style_shares, plan.writing, plan.seed
            )
        return self._found[findings]

    @torch.inference_mode()
    def read(self, grids: ExampleGrids) -> tuple[np.ndarray, np.ndarray]:
        """For each example, the probability of each finding and of each style."""
        findings, styles = [], []
        for start in range(0, len(grids), CHUNK):
            features = torch.from_numpy(grids[start : start + CHUNK]).to(self.styles.weight.device)
            findings.append(self.findings(features).sigmoid())
            styles.append(nn.functional.logsigmoid(self.styles(features)).softmax(-1))
        return torch.cat(findings).cpu().numpy(), torch.cat(styles).cpu().numpy()

    def reference_losses(self, table: pl.DataFrame, inputs: Inputs, batch_size: int) -> np.ndarray:
        """Each reference's loss under the drafter, given the findings and the styles that are read from its images."""
        probabilities, styles = self.read(ExampleGrids.of(table, inputs))
        told = table.with_columns(findings=self.blueprint.reported(probabilities), style=0)
        examples, rows = DraftExamples(told, self.blueprint.vocabulary), np.arange(len(table))
        by_style = np.empty(styles.shape)
        for style in range(styles.shape[1]):
            examples.styles[:] = style
            by_style[:, style] = report_losses(self.drafter, examples, rows, batch_size)[0]
        return -(torch.from_numpy(styles).log() - torch.from_numpy(by_style)).logsumexp(1).numpy()

    def write_reports(self, table: pl.DataFrame, inputs: Inputs, search: SearchSettings) -> list[str]:
        if table.is_empty():
            return []
        probabilities, styles = self.read(ExampleGrids.of(table, inputs))
        findings = map(tuple, self.blueprint.reported(probabilities).tolist())
        return [self._candidates(stated).choose(style) for stated, style in zip(findings, styles, strict=True)]
