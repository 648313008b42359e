"""The rewards that each training example's reports get before any tuning, for difficulty scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.runtime.devices import choose_device, explain_out_of_memory, mixed_precision
from cxr_curriculum.runtime.progress import Meter
from cxr_curriculum.training.protocol import pieces
from cxr_curriculum.training.rewards.scoring import Rewards, group_mean
from cxr_curriculum.training.runs import starting_model
from cxr_curriculum.training.settings import Start

FEWEST_SAMPLES = 4  # `scst` may learn from one, which shows no spread


def starting_rewards(stage: Mapping[str, Any], inputs: Inputs, seed: int, piece_size: int) -> np.ndarray:
    """(examples, samples): the weighted sum of the rewards. An undefined one counts as its example's mean.

    `stage` holds the `model`, `blueprint`, `objective` and `start` that the training is told.
    """
    start, settings, device = stage.get("start"), stage["objective"]["settings"], choose_device()
    model = starting_model(stage["model"], stage["blueprint"], start and Start(**start), inputs, seed).to(device).eval()
    examples, count = model.examples(inputs["train"], inputs, training=True), max(FEWEST_SAMPLES, settings["samples"])
    rewards, rows, totals = Rewards(settings["rewards"], inputs["train"]["reference"]), np.arange(len(examples.ids)), []
    for piece in Meter(pieces(len(rows), piece_size), unit="batch"):
        with torch.no_grad(), mixed_precision(device), explain_out_of_memory("training.micro_batch_size"):
            reports = model.sample(examples.batch(rows[piece], device), count, settings["temperature"]).reports
        scores = rewards(examples.references[piece], [reports[group] for group in pieces(len(reports), count)])
        totals.append(np.tensordot(rewards.weights, np.where(np.isnan(scores), group_mean(scores), scores), 1))
    return np.concatenate(totals)
