"""The built-in routes that follow the model. Each is written as a user's own would be."""

import math

import numpy as np

from cxr_curriculum.curriculum.following import Step

Chosen = tuple[np.ndarray, np.ndarray | None]  # rows, and their weights


def _candidates(step: Step, share: float) -> np.ndarray:
    """As many rows as make a batch this share of them."""
    # Rounding first keeps 7 / 0.07 from becoming 101.
    return step.take(math.ceil(round(step.batch_size / max(share, 1 / len(step.examples)), 6)))


def _lowest(step: Step, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    return rows[np.sort(np.argsort(values, kind="stable")[: step.batch_size])]


def self_paced(step: Step) -> Chosen:
    """Kumar et al. (2010): the examples with the lowest loss, in the share that the pacing function admits."""
    rows = _candidates(step, step.competence)
    return rows if len(rows) == step.batch_size else _lowest(step, rows, step.losses(rows)), None


def superloss_weights(losses: np.ndarray, usual: float, regularisation: float) -> np.ndarray:
    from scipy.special import lambertw  # slow to import, and only this route needs it

    # At -1/e itself, rounding can put the argument outside the function's real domain.
    return np.exp(-lambertw(np.maximum((losses - usual) / regularisation / 2, 1e-15 - 1 / math.e)).real)


def superloss(step: Step, regularisation: float, momentum: float) -> Chosen:
    """Castells et al. (2020): an example counts for less, the further its loss lies above the running mean."""
    losses = step.losses(rows := step.take(step.batch_size))
    usual = momentum * step.memory.get("usual", losses.mean()) + (1 - momentum) * losses.mean()
    step.memory["usual"] = usual
    return rows, superloss_weights(losses, usual, regularisation)


def reducible(step: Step, share: float) -> Chosen:
    """Mindermann et al. (2022): the examples whose loss most exceeds that under a model that never saw them."""
    rows = _candidates(step, share)
    return _lowest(step, rows, step.scores["held_out_loss"][rows] - step.losses(rows)), None


def recording(step: Step) -> Chosen:
    """No curriculum. At a quarter and at three quarters of each epoch, every example's loss goes into the trace."""
    count = len(step.examples)
    before, after = ((4 * steps * step.batch_size + count) // (2 * count) for steps in (step.number, step.number + 1))
    step.trace["history"] = step.losses(np.arange(count)).tolist() if after > before else None
    return step.take(step.batch_size), None
