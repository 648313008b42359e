"""What the loop asks of an objective, and the default one: the model's own loss."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import polars as pl
from torch import Tensor, nn

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.feed import MicroBatch
from cxr_curriculum.training.protocol import ReportModel


class Loss(NamedTuple):
    value: Tensor  # the scalar to minimise
    weight: Tensor  # how many things it is the mean over, by which the pieces of a batch are weighed
    figures: Mapping[str, Tensor] = MappingProxyType(
        {}
    )  # detached means over the piece's examples, for the trace and the curves


@dataclass
class Context:
    """What an objective may read of its run."""

    settings: Mapping[str, Any] = field(default_factory=dict)  # its own
    training: pl.DataFrame = field(default_factory=pl.DataFrame)  # a piece's `rows` are rows of this
    inputs: Inputs = field(default_factory=Inputs)
    seed: int = 0


class Objective(nn.Module):
    """It is built from the starting model, before a checkpoint is resumed, and holds no state of its own.

    DistributedDataParallel wraps it, and so sees which weights a piece has used.
    """

    is_likelihood = True  # so that a loss which grows manyfold shows that the run has diverged

    def __init__(self, model: ReportModel, context: Context | None = None) -> None:
        super().__init__()
        self.model, self.context = model, context or Context()

    def forward(self, piece: MicroBatch) -> Loss:
        losses = self.model(piece.batch)
        value, count, nll = losses.objective, losses.token_counts.sum(), losses.report_nll
        if piece.emphasis is not None:
            if not nll.requires_grad:
                raise UserError(
                    f"The route weighs each report, so {type(self.model).__name__} must not detach `report_nll`."
                )
            value = value + losses.token_weight * (send(piece.emphasis - 1, nll.device) * nll).sum() / count
        return Loss(value, count)
