"""Carries on an encoder's tuning that was interrupted while it had a loop of its own. The names here are history."""

import math
from collections.abc import Mapping
from typing import Any

from cxr_curriculum.runtime.checkpoints import load_checkpoint

EARLIER_STATE = "state.pt"


def _renamed(weights: Mapping[str, Any]) -> dict[str, Any]:
    return {name if name.startswith("body.") else f"head.{name}": value for name, value in weights.items()}


def take_over_tuning(state: Any, images: int, batch_size: int) -> None:
    """Turn the earlier file in the folder of a fresh `TrainingState` into the loop's checkpoint."""
    if earlier := load_checkpoint(state.folder / EARLIER_STATE):
        weights, optimiser, (step, curve, best, _) = earlier
        state.model.load_state_dict(_renamed(weights))
        parameters = list(state.model.parameters())
        state.optimizer.state.update({parameters[number]: moments for number, moments in optimiser["state"].items()})
        epochs, steps = divmod(step, math.ceil(images / batch_size))
        progress = state.progress
        progress.step, progress.seen, progress.best_weights = step, epochs * images + steps * batch_size, _renamed(best)
        progress.curve = [
            {name: math.nan if value is None else float(value) for name, value in point.items()}
            | {"step": point["step"], "loss": math.nan, "score": -point["val_loss"]}
            for point in curve
        ]
        state.curriculum.load_state_dict({"drawn": progress.seen})
        state.save()
    (state.folder / EARLIER_STATE).unlink(missing_ok=True)
