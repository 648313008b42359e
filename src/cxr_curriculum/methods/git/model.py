"""GIT-CXR: GIT with one or two views, optional context, and an optional classifier."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.data.imaging.pixels import PixelStore
from cxr_curriculum.data.inputs import Inputs, image_rows
from cxr_curriculum.methods.findings.reader import FindingsReader, findings_embedding
from cxr_curriculum.methods.git import source
from cxr_curriculum.methods.git.architecture import Blueprint, small_architecture
from cxr_curriculum.methods.git.batches import GitBatch, GitSplit, Text, observation_classes
from cxr_curriculum.methods.git.checkpoint import load_pretrained
from cxr_curriculum.methods.git.classifier import Classifier, class_weights
from cxr_curriculum.methods.git.decoding import CachedDecoder, start_decoding
from cxr_curriculum.methods.git.examples import IMPRESSION_MARKER, clean
from cxr_curriculum.methods.git.examples import target as target_of
from cxr_curriculum.methods.git.packing import PackedText
from cxr_curriculum.methods.git.settings import GitStart
from cxr_curriculum.methods.git.transformer import Git
from cxr_curriculum.methods.git.vision import GridTower
from cxr_curriculum.methods.git.wordpiece import WordPiece
from cxr_curriculum.methods.search import sample, search
from cxr_curriculum.methods.tokens import Scored, chosen, target_tokens
from cxr_curriculum.training.protocol import Losses, ReportModel, Samples

GRID_SAMPLE = 1024  # evenly spaced examples, enough to estimate the grids' mean and spread


class GitCxr(ReportModel):
    settings_key = "git"

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        shape = blueprint.architecture
        self.blueprint = blueprint
        self.tokeniser = WordPiece(blueprint.pieces)
        self.marker = self.tokeniser.encode(IMPRESSION_MARKER)
        self.network = Git(shape, blueprint.grid)
        width = shape.hidden_size if blueprint.as_released else shape.vision_config.hidden_size
        features = shape.views * (blueprint.grid[0] if blueprint.grid else shape.vision_config.tokens) * width
        self.classifier = Classifier(features) if blueprint.classifier_weight else None
        self.reader = FindingsReader(blueprint.findings_features) if blueprint.findings_features else None
        self.told = findings_embedding(shape.hidden_size) if self.reader else None

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        start = GitStart.model_validate(settings)
        counted = training.unique("study_id") if start.as_released else training
        classes = observation_classes(counted, inputs["labels"]) if "labels" in inputs else None
        reader = FindingsReader.fitted(inputs)
        grids = None
        if start.small.tower == "encoder":
            spaced = image_rows(training)[:: -(-len(training) // GRID_SAMPLE)]
            grids = torch.from_numpy(inputs["grids"][spaced]).float()
        return cls.starting(start, inputs["vocabulary"]["pieces"], classes, grids, reader)

    @classmethod
    def starting(
        cls,
        start: GitStart,
        pieces: list[str],
        classes: np.ndarray | None = None,
        grids: Tensor | None = None,
        reader: FindingsReader | None = None,
    ) -> Self:
        """A pretrained GIT, or a small random one. `classes` set the class weights, and `grids` the input's scale."""
        if start.weights is None:
            small = start.small
            shape = small_architecture(small, start.text, len(pieces))
            side = start.images.size or small.image_size
            size = f"{small.vision_layers}+{small.layers} layers, width {small.width}, {side} px"
            if grids is not None:
                size = f"{small.layers} layers, width {small.width}, on the encoder's grids"
            description = f"small GIT from scratch ({size})"
        else:
            shape = source.read_architecture(start.weights)
            description = f"pretrained GIT ({Path(start.weights).name})"  # tables are shared, so without the path
            description += f" at {start.images.size} px" if start.images.size else ""
        model = cls(
            Blueprint(
                description=f"{description}, told the findings" if reader else description,
                architecture=shape.with_views(start.views).with_size(start.images.size),
                images=start.images,
                text=start.text,
                context=start.context,
                classifier_weight=start.classifier_weight,
                as_released=start.as_released,
                grid=None if grids is None else (grids.shape[2], grids.shape[3]),
                findings_features=reader.features if reader else 0,
                pieces=pieces,
            )
        )
        model.reader = reader
        if grids is not None and isinstance(model.network.vision, GridTower):
            model.network.vision.fit(grids)
        if start.weights is not None:
            load_pretrained(model.network, source.weights_file(start.weights), shape.vision_config.tokens)
        if model.classifier:
            model.classifier.class_weights = class_weights(torch.tensor(classes))
        return model

    def describe(self) -> dict[str, Any]:
        return self.blueprint.model_dump()

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        return cls(Blueprint.model_validate(described))

    def parts(self) -> dict[str, nn.Module]:
        network = self.network
        return {
            "encoder": nn.ModuleList([network.vision, network.temporal]),
            "projector": network.projection,
            "decoder": nn.ModuleList(filter(None, [network.decoder, network.output, self.told])),
        } | ({"classifier": self.classifier} if self.classifier else {})

    def inherited_inputs(self) -> dict[str, Any]:
        return {"vocabulary": {"pieces": self.blueprint.pieces}}

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> GitSplit:
        classes = observation_classes(table, inputs["labels"]) if training and self.classifier else None
        examples = self.split(table, inputs["grids" if self.blueprint.grid else "pixels"], classes)
        if self.reader:
            examples.findings = self.reader.told(table, inputs, training)
        return examples

    def split(
        self, table: pl.DataFrame, pixels: PixelStore | np.ndarray, classes: np.ndarray | None = None
    ) -> GitSplit:
        pairs = table.select("context", "reference").iter_rows()
        texts = [self.text(context, self.tokeniser.encode(reference)) for context, reference in pairs]
        return GitSplit(table, pixels, texts, classes, self.blueprint.images)

    def unreported(self, studies: pl.DataFrame) -> pl.DataFrame:
        as_released = self.blueprint.as_released
        contexts = pl.Series([clean(context, as_released) for context in studies["context"]], dtype=pl.String)
        return studies.with_columns(reference=pl.lit(target_of(None, None)), context=contexts, second_views="images")

    def text(self, context: str, target: Sequence[int]) -> Text:
        """The cleaned `context` and the tokens of `impression : …`, each cut to its limit."""
        limits = self.blueprint.text
        read = self.tokeniser.encode(context)[: limits.context_tokens] if self.blueprint.context else []
        tokens = [self.tokeniser.start, *read, *target][: limits.max_tokens - 1]
        return Text(
            np.array([*tokens, self.tokeniser.end], dtype=np.int32),
            prompt=1 + len(read) + len(self.marker),
            first_scored=1 if limits.context_loss else 1 + len(read),
        )

    def _precision(self, batch: GitBatch) -> AbstractContextManager[object]:
        """The released code computes in fp32 on a GPU too."""
        return torch.autocast(batch.pixels.device.type, enabled=False) if self.blueprint.as_released else nullcontext()

    def _told(self, batch: GitBatch) -> Tensor | float:
        """The told findings as a vector that is added to every visual token, and so takes no room from the report."""
        return self.told(batch.findings)[:, None] if self.told else 0

    def forward(self, batch: GitBatch) -> Losses:
        with self._precision(batch):
            return self._losses(batch)

    def _losses(self, batch: GitBatch) -> Losses:
        network = self.network
        visual = network.see(batch.pixels, batch.views)
        projected = network.projection(visual)
        states = network.decoder(projected + self._told(batch) if self.told else projected, batch.text)
        scored = Scored.of(network.output(states.index_select(0, batch.scored)), batch.targets, batch.owners)
        objective, text_weight = scored.nll.mean(), 1.0
        if self.classifier and batch.classes is not None and (weight := self.blueprint.classifier_weight):
            # The loop weights a piece by its share, but the heads' loss is already a part of the whole batch's.
            read = projected if self.blueprint.as_released else visual
            heads = self.classifier(read, batch.classes, batch.whole) / batch.share
            objective, text_weight = (objective + weight * heads) / (1 + weight), 1 / (1 + weight)
        report_nll = scored.nll.new_zeros(len(visual)).index_add(0, batch.owners, scored.nll)
        tokens = partial(target_tokens, [scored], self.tokeniser.spell)
        return Losses(report_nll, batch.token_counts, objective, tokens, text_weight)

    def _decoding(self, batch: GitBatch) -> tuple[CachedDecoder, Tensor, Tensor]:
        limit = self.blueprint.text.max_tokens - 1  # the last place is [SEP]'s
        visual = self.network.see(batch.pixels, batch.views)
        return start_decoding(self.network, visual, batch.prompts, limit, self._told(batch))

    def _reports(self, written: list[list[int]]) -> list[str]:
        return [self.tokeniser.decode([*self.marker, *tokens]) for tokens in written]

    @torch.no_grad()
    def generate(self, batch: GitBatch, beam_size: int = 1) -> list[str]:
        with self._precision(batch):
            decoder, last_tokens, room = self._decoding(batch)
            return self._reports(search(decoder, last_tokens, self.tokeniser.end, room, beam_size))

    @torch.no_grad()
    def sample(self, batch: GitBatch, count: int, temperature: float) -> Samples:
        with self._precision(batch):
            decoder, last_tokens, room = self._decoding(batch)
            rows = torch.arange(len(room), device=room.device).repeat_interleave(count)
            decoder.select(rows)
            drawn = sample(decoder, last_tokens[rows], self.tokeniser.end, room[rows], temperature)
        return Samples(self._reports(drawn), drawn)

    def log_probabilities(self, batch: GitBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        network, drawn, device = self.network, samples.choices, batch.pixels.device
        count = len(drawn) // len(batch.prompts)
        prompts = PackedText.of([prompt[:-1] for prompt in batch.prompts], device)
        texts = [np.array([batch.prompts[row // count][-1], *tokens[:-1]]) for row, tokens in enumerate(drawn)]
        with self._precision(batch):
            image = network.projection(network.see(batch.pixels, batch.views)) + self._told(batch)
            logits = network.output(network.decoder.after(image, prompts, PackedText.of(texts, device)))
        return chosen(logits, drawn, temperature)
