"""The part of a model that decides which findings its decoder is told, and their wording."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import polars as pl
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import ABNORMAL, NO_FINDING
from cxr_curriculum.encoder.head import Head
from cxr_curriculum.methods.findings.grids import ExampleGrids
from cxr_curriculum.methods.findings.settings import HEAD, STATED

EMBEDDING_SPREAD = 0.5  # of the first weights: torch's default for a linear layer is lost beside the image


def findings_embedding(width: int) -> nn.Linear:
    """For a decoder that is told by a vector and not by words: the sum of one vector for each finding."""
    layer = nn.Linear(len(ABNORMAL), width, bias=False)
    nn.init.normal_(layer.weight, std=EMBEDDING_SPREAD)
    return layer


def prompt_of(findings: Iterable[bool]) -> str:
    """The findings in words, as in `cardiomegaly, lung opacity.` or `no finding.`"""
    names = [name for name, present in zip(ABNORMAL, findings, strict=True) if present]
    return ", ".join(names or [NO_FINDING]).lower() + "."


class FindingsReader(nn.Module):
    """A linear head in buffers, so that it is saved with its model and never trained. Keep it in float32."""

    weight: Tensor
    bias: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.features = features  # of all views together
        self.register_buffer("weight", torch.zeros(len(ABNORMAL), features))
        self.register_buffer("bias", torch.zeros(len(ABNORMAL)))

    @classmethod
    def fitted(cls, inputs: Inputs) -> Self | None:
        """With the head among a training's inputs, or None unless that training has `findings: prompt`."""
        if HEAD not in inputs:
            return None
        head = load_file(inputs[HEAD])
        reader = cls(head["weight"].shape[1])
        reader.load_state_dict(head)
        return reader

    def told(self, table: pl.DataFrame, inputs: Inputs, training: bool) -> np.ndarray:
        """Which of the 13 findings each example is told: its reference's in `training`, else those of its grids."""
        if training:
            stated = table.select("id").join(inputs[STATED], on="id", maintain_order="left")
            return stated["findings"].to_numpy(writable=True)
        head = Head(self.weight.cpu().numpy(), self.bias.cpu().numpy())
        return ExampleGrids.of(table, inputs).probabilities(head) > 0.5
