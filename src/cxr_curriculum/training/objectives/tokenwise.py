"""Objectives that give each target token a loss: smoothed cross-entropy, focal loss, and a user's own function."""

import inspect

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime import registry
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.feed import MicroBatch
from cxr_curriculum.training.objectives.interface import Context, Loss, Objective
from cxr_curriculum.training.objectives.weights import example_weights, with_study_columns
from cxr_curriculum.training.protocol import ReportModel, Tokens


class Tokenwise(Objective):
    """Puts its losses in place of the tokens' likelihood. A model's further terms, such as a stop loss, stay."""

    def __init__(self, model: ReportModel, context: Context) -> None:
        super().__init__(model, context)
        self.examples, source = with_study_columns(context.training, context.inputs), context.settings.get("weights")
        self.weights = example_weights(self.examples, source).astype(np.float32) if source else None

    def token_losses(self, tokens: Tokens, rows: np.ndarray) -> Tensor:
        raise NotImplementedError

    def forward(self, piece: MicroBatch) -> Loss:
        losses = self.model(piece.batch)
        if losses.tokens is None:
            raise UserError(
                f"{type(self.model).__name__} gives no `tokens` with its `Losses`, so it trains with the default "
                "`objective` alone. See docs/extending.md."
            )
        tokens, count = losses.tokens(), losses.token_counts.sum()
        own = self.token_losses(tokens, piece.rows)
        if self.weights is not None:
            own = own * send(self.weights[piece.rows], own.device)[tokens.reports]
        if piece.emphasis is not None:
            own = own * send(piece.emphasis, own.device)[tokens.reports]
        return Loss(losses.objective + losses.token_weight * (own - tokens.nll).sum() / count, count)


class CrossEntropy(Tokenwise):
    def token_losses(self, tokens: Tokens, rows: np.ndarray) -> Tensor:
        if not (smoothing := self.context.settings["label_smoothing"]):
            return tokens.nll
        logits = tokens.logits.float()
        return (1 - smoothing) * tokens.nll + smoothing * (logits.logsumexp(-1) - logits.mean(-1))


class Focal(Tokenwise):
    """Lin et al. (2017): tokens that the model already predicts well count for less."""

    def token_losses(self, tokens: Tokens, rows: np.ndarray) -> Tensor:
        # The floor keeps the gradient finite at a probability of 1, where gamma is below 1.
        return (-torch.expm1(-tokens.nll)).clamp(min=1e-12) ** self.context.settings["gamma"] * tokens.nll


class OwnObjective(Tokenwise):
    """`function(tokens, **settings)`. It also gets `examples` (the batch's rows) and `training` (all) if it asks."""

    def __init__(self, model: ReportModel, context: Context) -> None:
        super().__init__(model, context)
        self.path = context.settings["function"]
        self.function = registry.load(self.path)
        self.parameters_asked = inspect.signature(self.function).parameters.keys()

    def token_losses(self, tokens: Tokens, rows: np.ndarray) -> Tensor:
        arguments = dict(self.context.settings["options"])
        if "examples" in self.parameters_asked:
            arguments["examples"] = self.examples[rows]
        if "training" in self.parameters_asked:
            arguments["training"] = self.examples
        losses = self.function(tokens, **arguments)
        if not (isinstance(losses, Tensor) and losses.requires_grad and losses.shape in ((), tokens.nll.shape)):
            raise UserError(
                f"{self.path} must return a tensor with a loss for each token, or their mean, computed with torch "
                "from `tokens.nll` or `tokens.logits`. See docs/learning.md."
            )
        if not losses.ndim and self.weights is not None:
            raise UserError(f"`objective.weights` needs a loss for each token, and {self.path} returns their mean.")
        return losses.expand_as(tokens.nll)
