"""Each training report's loss under the model of the fold that left its patient out."""

import numpy as np

from cxr_curriculum.curriculum.folds import folds_of
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.training.protocol import report_losses
from cxr_curriculum.training.runs import load_model


def held_out_losses(path: str, inputs: Inputs, seed: int, piece_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each report's negative log-likelihood, and its tokens."""
    nll, tokens = np.zeros(len(inputs["train"])), np.zeros(len(inputs["train"]), np.int64)
    folds = folds_of(inputs["train"], len(inputs["fold_weights"]), seed)
    for fold in np.unique(folds):
        weights, rows = inputs["fold_weights"][fold], np.flatnonzero(folds == fold)
        model = load_model(path, weights.with_name("model.json"), weights).to(choose_device())
        examples = model.examples(inputs["train"], inputs)
        nll[rows], tokens[rows] = report_losses(model.learner, examples, rows, model.loss_batch_size or piece_size)
    return nll, tokens
