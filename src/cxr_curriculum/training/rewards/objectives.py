"""Policy gradients: draw reports, reward them, and make those likelier that beat their example's baseline."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.feed import MicroBatch
from cxr_curriculum.training.objectives.interface import Context, Loss, Objective
from cxr_curriculum.training.protocol import ReportModel, pieces
from cxr_curriculum.training.rewards.scoring import Rewards, group_mean, group_spread


def check_samples(kind: type[ReportModel]) -> None:
    if kind.sample is ReportModel.sample:
        raise UserError(f"{kind.__name__} has no `sample`, so it cannot be tuned on rewards. See docs/rewards.md.")


@contextmanager
def _without_dropout(model: ReportModel) -> Iterator[None]:
    """So that a report's probability is the one that it was drawn with, and the KL starts at 0."""
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)


class PolicyGradient(Objective):
    """The loss is a sum over each report's choices, divided by the words of an average training report.

    No report's own length divides it, which would favour long poor reports, and so any pieces of a batch add up.
    Each batch of samples gives one step, so GRPO's ratio of probabilities is 1 and there is nothing to clip.
    """

    is_likelihood = False

    def __init__(self, model: ReportModel, context: Context) -> None:
        super().__init__(model, context)
        check_samples(type(model))
        self.settings, self.references = context.settings, context.training["reference"]
        self.rewards = Rewards(self.settings["rewards"], self.references)
        self.starting = model.reference() if self.settings["kl"] else None
        self.usual_length = max(1, self.references.str.count_matches(r"\S+").sum() / len(self.references))

    def rivals(self, batch: Any, examples: int) -> list[list[str]]:
        """For each example, the reports that are rewarded beside its samples, but not learnt from."""
        return [[]] * examples

    def baselines(self, rewards: np.ndarray) -> np.ndarray:
        """(rewards, examples, 1), from the (rewards, examples, group) of samples and then rivals."""
        raise NotImplementedError

    def advantages(self, rewards: np.ndarray) -> np.ndarray:
        """Each reward is standardised within its group, then weighted. An equal or undefined one says nothing."""
        spread, margins = group_spread(rewards), rewards - self.baselines(rewards)
        standardised = np.divide(margins, spread, out=np.zeros_like(margins), where=(spread > 0) & ~np.isnan(margins))
        return np.tensordot(self.rewards.weights, standardised, 1)[:, : self.settings["samples"]]

    def forward(self, piece: MicroBatch) -> Loss:
        model, batch, examples = self.model, piece.batch, len(piece.rows)
        count, temperature = self.settings["samples"], self.settings["temperature"]
        with _without_dropout(model):
            with torch.no_grad():
                samples, rivals = model.sample(batch, count, temperature), self.rivals(batch, examples)
                starting = self.starting(batch, samples, temperature)[0] if self.starting else None
            torch.clear_autocast_cache()  # the weights that it has rounded so far carry no gradient
            log_probabilities, owners = model.log_probabilities(batch, samples, temperature)

        groups = [samples.reports[group] for group in pieces(examples * count, count)]
        references = self.references.gather(piece.rows).to_list()
        rewards = self.rewards(references, [own + others for own, others in zip(groups, rivals, strict=True)])
        figures = self._figures(rewards[..., :count], groups, owners.device)
        advantages = send(self.advantages(rewards).ravel().astype(np.float32), owners.device)
        losses = -advantages[owners] * log_probabilities
        if starting is not None:
            kl = torch.expm1(difference := starting - log_probabilities) - difference
            losses = losses + self.settings["kl"] * kl
            figures["kl"] = (kl.detach() / owners.bincount()[owners]).sum() / len(advantages)

        if piece.emphasis is not None:
            losses = losses * send(piece.emphasis, owners.device)[owners // count]
        loss = losses.sum() / count
        if share := self.settings["cross_entropy"]:
            usual, tokens, _ = super().forward(piece)
            loss = (1 - share) * loss + share * usual * tokens
        return Loss(loss / (examples * self.usual_length), owners.new_tensor(examples), figures)

    def _figures(self, rewards: np.ndarray, groups: list[list[str]], device: torch.device) -> dict[str, Tensor]:
        """Means over the samples. A reward counts as 0 where it is undefined."""
        means = np.nan_to_num(rewards).mean((1, 2))
        figures = {f"reward_{name}": mean for name, mean in zip(self.rewards.names, means, strict=True)}
        figures["sample_length"] = np.mean([len(report.split()) for group in groups for report in group])
        figures["sample_distinct"] = np.mean([len(set(group)) / len(group) for group in groups])
        return dict(zip(figures, send(np.array(list(figures.values()), np.float32), device), strict=True))


class Grpo(PolicyGradient):
    """Shao et al. (2024): the baseline is the mean of the example's samples."""

    def baselines(self, rewards: np.ndarray) -> np.ndarray:
        return group_mean(rewards)


class Scst(PolicyGradient):
    """Rennie et al. (2017): the baseline is the greedy report's reward or, where that is undefined, the mean."""

    def rivals(self, batch: Any, examples: int) -> list[list[str]]:
        return [[report] for report in self.model.sample(batch, 1, 0).reports]

    def baselines(self, rewards: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(greedy := rewards[..., -1:]), group_mean(rewards), greedy)
