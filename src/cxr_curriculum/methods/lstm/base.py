"""What all LSTM report models are given and share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.data.inputs import Inputs, image_rows
from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.encoder.head import Head
from cxr_curriculum.methods.findings.grids import ExampleGrids
from cxr_curriculum.methods.findings.reader import FindingsReader, findings_embedding
from cxr_curriculum.methods.lstm.batches import LstmBatch, LstmExamples, numbered_tags, tag_names
from cxr_curriculum.methods.lstm.vocabulary import Vocabulary
from cxr_curriculum.training.protocol import ReportModel

FEATURE_SAMPLE = 8192  # evenly spaced examples, enough to estimate the features' mean and spread
PROBABILITY_SCALE = 0.125  # one for all findings, so that those which the head cannot read stay quiet


@dataclass(frozen=True)
class Blueprint:
    """Everything but the weights that is needed to build a model. It is stored in model.json."""

    vocabulary: Vocabulary
    features: int  # of one image, or one region
    views: int
    width: int
    dropout: float
    tags: Sequence[str] = ()
    findings_features: int = 0  # that the findings are read from, by the head that some decoders have
    reads_head: bool = False  # that head's probabilities take the place of the pooled features

    def to_json(self) -> dict[str, Any]:
        optional = ("findings_features", "reads_head")
        return {key: value for key, value in asdict(self).items() if value or key not in optional}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Blueprint":
        fields: dict[str, Any] = stored | {"vocabulary": Vocabulary(**stored["vocabulary"])}
        return cls(**fields)


class LstmModel(ReportModel):
    settings_key = "cmcl"
    loss_batch_size = 64
    normal_words: Sequence[str] = ()  # in training, for models that are told which sentences are abnormal
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        views, features = (1, len(ABNORMAL)) if blueprint.reads_head else (blueprint.views, blueprint.features)
        self.register_buffer("feature_mean", torch.zeros(views, features))
        self.register_buffer("feature_scale", torch.ones(views, features))
        self.image = nn.Sequential(
            nn.Dropout(blueprint.dropout), nn.Linear(views * features, blueprint.width), nn.Tanh()
        )
        self.reader = FindingsReader(blueprint.findings_features) if blueprint.findings_features else None
        self.told = findings_embedding(blueprint.width) if self.reader and not blueprint.reads_head else None

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        some, reads_head = training.gather_every(-(-len(training) // FEATURE_SAMPLE)), settings.get("reads") == "head"
        seen = inputs.get("regions" if reads_head else "pooled")
        views, size = image_rows(some).shape[1], 0 if seen is None else seen.shape[-1]
        words = Vocabulary(**inputs["vocabulary"])
        tags = (inputs.get("tag_names") or tag_names(inputs["tags"])) if "tags" in inputs else []
        reader = FindingsReader.fitted(inputs)
        shape = settings["width"], settings["dropout"], tags, reader.features if reader else 0, reads_head
        model = cls(Blueprint(words, size, views, *shape))
        model.reader = reader
        if reads_head:
            model.feature_mean.copy_(torch.from_numpy(model._probabilities(some, inputs).mean(0)))
            model.feature_scale.fill_(PROBABILITY_SCALE)
        else:
            model.fit_features(torch.from_numpy(inputs["pooled"][image_rows(some)]))
        model.normal_words = settings["normal_words"]
        return model

    def describe(self) -> dict[str, Any]:
        kind = type(self)
        told = ", told the findings" if self.told else ", on a head's probabilities" if self.reader else ""
        return {
            "family": "lstm",
            "description": f"{kind.__name__}, width {self.blueprint.width}{told}",
            "class": f"{kind.__module__}:{kind.__name__}",
            "blueprint": self.blueprint.to_json(),
        }

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        return cls(Blueprint.from_json(described["blueprint"]))

    def inherited_inputs(self) -> dict[str, Any]:
        return {"vocabulary": asdict(self.blueprint.vocabulary), "tag_names": self.blueprint.tags}

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> LstmExamples:
        read = (table, self.blueprint.vocabulary, inputs.get("pooled", np.zeros(0)), inputs.get("regions"))
        tags = numbered_tags(inputs["tags"], self.blueprint.tags) if training and "tags" in inputs else None
        examples = LstmExamples(*read, self.normal_words if training else (), tags, len(self.blueprint.tags))
        if self.blueprint.reads_head:
            examples.probabilities = self._probabilities(table, inputs)
        elif self.reader:
            examples.findings = self.reader.told(table, inputs, training)
        return examples

    def _probabilities(self, table: pl.DataFrame, inputs: Inputs) -> np.ndarray:
        """From the images alone, in training too."""
        assert self.reader
        head = Head(self.reader.weight.cpu().numpy(), self.reader.bias.cpu().numpy())
        return ExampleGrids.of(table, inputs).probabilities(head)[:, None]

    def fit_features(self, pooled: Tensor) -> None:
        """Radiographs' pooled features are nearly alike, so the model reads how they differ from the mean."""
        variance = pooled.var(0, correction=0)
        self.feature_mean.copy_(pooled.mean(0))
        # The floor keeps features that are almost always zero from becoming loud. The last factor keeps the
        # projection from saturating, as thousands of inputs would move it far at each of Adam's steps.
        self.feature_scale.copy_(
            (variance + 0.1 * variance.mean() + 1e-12).sqrt() * max(1, variance.numel() / 256) ** 0.5
        )

    def encode(self, batch: LstmBatch) -> Tensor:
        """All views' pooled features, and any findings that it is told, as one vector of the model's width."""
        image = self.image(((batch.pooled - self.feature_mean) / self.feature_scale).flatten(1))
        return image + self.told(batch.findings) if self.told else image

    def attention(self, batch: LstmBatch) -> list[Tensor]:
        """For each report, (sentences, regions): where the model looks while it writes `batch.sentences`."""
        raise NotImplementedError

    def attended(self, example: pl.DataFrame, inputs: Inputs) -> tuple[list[str], np.ndarray]:
        """The prediction's sentences and their attention, from a teacher-forced pass over that prediction."""
        tokens = example["prediction"].item().split()
        report = [list(words) for stop, words in groupby(tokens, lambda token: token == ".") if not stop]
        if not report:
            return [], np.zeros((0, self.blueprint.views))
        table = example.with_columns(sentences=pl.Series([report]))
        with torch.no_grad():
            weights = self.attention(self.examples(table, inputs).batch(np.array([0]), torch.device("cpu")))[0]
        return [" ".join(words) + "." for words in report], weights.numpy()
