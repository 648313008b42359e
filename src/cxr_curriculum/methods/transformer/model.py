"""The three transformers as a `ReportModel`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import polars as pl
import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.methods.findings.reader import FindingsReader, findings_embedding
from cxr_curriculum.methods.lstm.batches import LstmBatch, LstmExamples
from cxr_curriculum.methods.lstm.vocabulary import Vocabulary
from cxr_curriculum.methods.search import sample, search
from cxr_curriculum.methods.transformer.decoding import CachedDecoder
from cxr_curriculum.methods.transformer.network import Encoded, Network
from cxr_curriculum.methods.transformer.packing import PackedTexts
from cxr_curriculum.methods.transformer.settings import Architecture, RelationalShape, Shape, SharedShape
from cxr_curriculum.methods.transformer.vocabulary import BOUNDARY, targets_of
from cxr_curriculum.training.protocol import Losses, ReportModel, Samples, Tokens

# By its memory: a model's name, its section of config.yaml, and its published shape.
KINDS = {
    "none": ("Transformer", "r2gen", Shape()),
    "relational": ("R2Gen", "r2gen", RelationalShape()),
    "shared": ("R2GenCMN", "r2gen_cmn", SharedShape()),
}
SIZES = {"width", "heads", "layers", "feed_forward", "slots", "nearest"}


class ReportTransformer(ReportModel):
    loss_batch_size = 64

    def __init__(self, shape: Architecture, vocabulary: Vocabulary, features: int, findings_features: int = 0) -> None:
        super().__init__()
        self.shape, self.vocabulary, self.features = shape, vocabulary, features
        self.settings_key = KINDS[shape.memory][1]
        self.network = Network(shape, features, len(vocabulary.words))
        self.reader = FindingsReader(findings_features) if findings_features else None
        self.told = findings_embedding(shape.width) if findings_features else None

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        reader, vocabulary = FindingsReader.fitted(inputs), Vocabulary(**inputs["vocabulary"])
        model = cls(Architecture(**settings), vocabulary, inputs["pooled"].shape[1], reader.features if reader else 0)
        model.reader = reader
        return model

    def describe(self) -> dict[str, Any]:
        name, _, published = KINDS[self.shape.memory]
        is_published = self.shape.model_dump(include=SIZES).items() >= published.model_dump(include=SIZES).items()
        size = (
            "published size" if is_published else f"stand-in of width {self.shape.width}, {self.shape.layers} layer(s)"
        )
        return {
            "family": "transformer",
            "description": f"{name}, {size}{', told the findings' if self.reader else ''}",
            "shape": self.shape.model_dump(),
            "vocabulary": asdict(self.vocabulary),
            "features": self.features,
            "findings_features": self.reader.features if self.reader else 0,
        }

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        shape, vocabulary = Architecture(**described["shape"]), Vocabulary(**described["vocabulary"])
        return cls(shape, vocabulary, described["features"], described["findings_features"])

    def parts(self) -> dict[str, nn.Module]:
        return dict(self.network.named_children()) | super().parts()

    def inherited_inputs(self) -> dict[str, Any]:
        return {"vocabulary": asdict(self.vocabulary)}

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> LstmExamples:
        examples = LstmExamples(table, self.vocabulary, inputs["pooled"], inputs["regions"])
        if self.reader:
            examples.findings = self.reader.told(table, inputs, training)
        return examples

    def encode(self, batch: LstmBatch) -> Encoded:
        assert batch.regions is not None
        return self.network.encode(batch.regions, self.told(batch.findings) if self.told else None)

    def _forced(self, batch: LstmBatch, targets: Sequence[Sequence[int]]) -> tuple[Tensor, PackedTexts]:
        texts = PackedTexts.of(targets, len(batch.pooled), batch.pooled.device)
        return self.network(self.encode(batch), texts).float(), texts

    def forward(self, batch: LstmBatch) -> Losses:
        logits, texts = self._forced(batch, [targets_of(each, self.vocabulary.max_tokens) for each in batch.sentences])
        nll = functional.cross_entropy(logits, texts.targets, reduction="none")
        tokens = Tokens(nll, logits, texts.targets, texts.texts, texts.sentences, self._spell)
        return Losses(texts.by_text.padded(nll[:, None]).sum((1, 2)), texts.lengths, nll.mean(), lambda: tokens)

    def _spell(self, tokens: list[int]) -> list[str]:
        return [self.vocabulary.words[token] for token in tokens]

    def _decoder(self, batch: LstmBatch, beams: int) -> tuple[CachedDecoder, Tensor]:
        """A decoder with a row for each study, and their first tokens."""
        decoder = CachedDecoder(self.network, self.encode(batch), beams, self.vocabulary.max_tokens)
        return decoder, torch.full_like(decoder.studies, BOUNDARY)

    @torch.no_grad()
    def generate(self, batch: LstmBatch, beam_size: int = 1) -> list[str]:
        limit, by_total = self.vocabulary.max_tokens, self.shape.ranking == "total"
        written = search(*self._decoder(batch, beam_size), BOUNDARY, limit, beam_size, by_total)
        return [self.vocabulary.decode(tokens) for tokens in written]

    @torch.no_grad()
    def sample(self, batch: LstmBatch, count: int, temperature: float) -> Samples:
        decoder, first = self._decoder(batch, count)
        decoder.select(decoder.studies.repeat_interleave(count))
        drawn = sample(decoder, first.repeat(count), BOUNDARY, self.vocabulary.max_tokens, temperature)
        return Samples([self.vocabulary.decode(token for token in text if token != BOUNDARY) for text in drawn], drawn)

    def log_probabilities(self, batch: LstmBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        logits, texts = self._forced(batch, samples.choices)
        return -functional.cross_entropy(logits / temperature, texts.targets, reduction="none"), texts.texts
