"""A language model that attends to a linear projection of each view's regions. All of it learns, and is saved."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from cxr_curriculum.data.inputs import Inputs, image_rows
from cxr_curriculum.methods.findings.reader import FindingsReader, findings_embedding
from cxr_curriculum.methods.search import sample, search
from cxr_curriculum.methods.tokens import Scored, chosen, joined, target_tokens
from cxr_curriculum.methods.warm_start.beams import beam_search
from cxr_curriculum.methods.warm_start.loading import pretrained_network, random_network, small_config
from cxr_curriculum.methods.warm_start.passes import CachedDecoder, text_logits
from cxr_curriculum.methods.warm_start.settings import Start
from cxr_curriculum.methods.warm_start.text import Text
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.protocol import Examples, Losses, ReportModel, Samples

log = logging.getLogger(__name__)


class Blueprint(BaseModel, frozen=True):
    """All but the weights. It is stored in model.json."""

    description: str
    family: str = "warm_start"
    features: int  # of one region
    max_tokens: int
    findings_features: int = 0  # that the findings are read from, if the decoder is told them
    config: dict[str, Any]  # the language model's config.json
    vocabulary: dict[str, Any]


@dataclass
class WarmStartBatch:
    regions: Tensor  # (reports, views × regions, features)
    targets: list[np.ndarray]
    findings: Tensor | None = None  # (reports, 13), 1 for those that the decoder is told


class WarmStartExamples(Examples):
    def __init__(self, table: pl.DataFrame, regions: np.ndarray, targets: list[np.ndarray], findings: Any) -> None:
        super().__init__(table)
        self.images, self.regions, self.targets, self.findings = image_rows(table), regions, targets, findings

    def batch(self, rows: np.ndarray, device: torch.device) -> WarmStartBatch:
        regions = send(self.regions[self.images[rows]], device).flatten(1, 2).float()
        findings = None if self.findings is None else send(self.findings[rows], device).float()
        return WarmStartBatch(regions, [self.targets[row] for row in rows], findings)


def _save_tied_weights_once(network: nn.Module) -> None:
    """The output layer is usually the embedding, which is two fifths of DistilGPT2."""
    first = {id(weight): name for name, weight in network.named_parameters()}
    named = network.named_parameters(remove_duplicate=False)
    tied = {name: first[id(weight)] for name, weight in named if name != first[id(weight)]}

    def drop(_: object, state: dict[str, Tensor], prefix: str, *__: object) -> None:
        for name in tied:
            del state[prefix + name]

    def restore(_: object, state: dict[str, Tensor], prefix: str, *__: object) -> None:
        state.update({prefix + name: state[prefix + kept] for name, kept in tied.items() if prefix + kept in state})

    network.register_state_dict_post_hook(drop)
    network.register_load_state_dict_pre_hook(restore)


class WarmStart(ReportModel):
    settings_key = "warm_start"

    def __init__(self, blueprint: Blueprint, network: Any = None) -> None:
        """Without a `network`, its weights are random."""
        super().__init__()
        self.blueprint, self.text, self.limit = blueprint, Text(blueprint.vocabulary), blueprint.max_tokens - 1
        self.network = network or random_network(blueprint.config)
        _save_tied_weights_once(self.network)
        width = self.network.config.hidden_size
        self.projector = nn.Linear(blueprint.features, width, bias=False)
        self.reader = FindingsReader(blueprint.findings_features) if blueprint.findings_features else None
        self.told = findings_embedding(width) if self.reader else None

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        start, reader, vocabulary = Start.model_validate(settings), FindingsReader.fitted(inputs), inputs["vocabulary"]
        if start.weights:
            network = pretrained_network(start.weights)
            name = f"{Path(start.weights).name} with cross-attention"  # tables are shared, so without the path
        else:
            network = random_network(small_config(start, Text(vocabulary)))
            name = f"GPT-2 from scratch, stand-in of width {start.small.width}, {start.small.layers} layer(s)"
        config = json.loads(network.config.to_json_string(use_diff=False))
        blueprint = Blueprint(
            description=f"{name}, told the findings" if reader else name,
            features=inputs["regions"].shape[-1],
            max_tokens=start.max_tokens,
            findings_features=reader.features if reader else 0,
            config={key: value for key, value in config.items() if key != "_name_or_path"},
            vocabulary=vocabulary,
        )
        model = cls(blueprint, network)
        model.reader = reader
        return model

    def describe(self) -> dict[str, Any]:
        return self.blueprint.model_dump()

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        return cls(Blueprint.model_validate(described))

    def inherited_inputs(self) -> dict[str, Any]:
        return {"vocabulary": self.blueprint.vocabulary}

    def parts(self) -> dict[str, nn.Module]:
        return {"projector": nn.ModuleList(filter(None, [self.projector, self.told])), "decoder": self.network}

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> WarmStartExamples:
        whole = self.text.targets(table)
        if training and (cut := sum(len(target) > self.limit for target in whole)):
            log.info("%d of %d training reports are cut to `max_tokens`, which is %d.", cut, len(whole), self.limit + 1)
        targets = [target[: self.limit] for target in whole]  # one that is cut is not taught to end there
        findings = self.reader.told(table, inputs, training) if self.reader else None
        return WarmStartExamples(table, inputs["regions"], targets, findings)

    def projected(self, batch: WarmStartBatch) -> Tensor:
        """What the language model attends to. Told findings are a vector that is added to every region."""
        regions = self.projector(batch.regions)
        return regions + self.told(batch.findings)[:, None] if self.told else regions

    def forward(self, batch: WarmStartBatch) -> Losses:
        logits = text_logits(self.network, self.projected(batch), self.text.start, batch.targets)
        scored = Scored.of(logits, *joined(batch.targets, logits.device))
        report_nll = scored.nll.new_zeros(len(batch.targets)).index_add(0, scored.reports, scored.nll)
        counts = send(np.array(list(map(len, batch.targets))), logits.device)
        return Losses(report_nll, counts, scored.nll.mean(), partial(target_tokens, [scored], self.text.spell))

    def _decoding(self, batch: WarmStartBatch, count: int = 1) -> tuple[CachedDecoder, Tensor, int, int]:
        """What every search takes: the decoder, the opening tokens, the closing one, and the limit."""
        first = torch.full((len(batch.regions) * count,), self.text.start, device=batch.regions.device)
        return CachedDecoder(self.network, self.projected(batch), count), first, self.text.end, self.limit

    @torch.no_grad()
    def generate(self, batch: WarmStartBatch, beam_size: int = 1) -> list[str]:
        written = beam_search(*self._decoding(batch), beam_size) if beam_size > 1 else search(*self._decoding(batch))
        return list(map(self.text.decode, written))

    @torch.no_grad()
    def sample(self, batch: WarmStartBatch, count: int, temperature: float) -> Samples:
        drawn = sample(*self._decoding(batch, count), temperature)
        return Samples(list(map(self.text.decode, drawn)), drawn)

    def log_probabilities(self, batch: WarmStartBatch, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        logits = text_logits(self.network, self.projected(batch), self.text.start, samples.choices)
        return chosen(logits, samples.choices, temperature)
