"""Whether each training report belongs to its images, by the model of the fold that left its patient out."""

import numpy as np
import polars as pl

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.training.held_out import fold_models
from cxr_curriculum.training.runs import with_shuffled_images

RIVALS = 16  # other examples' images that each report is tried with


def evidence(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From losses, (examples,) and (rivals, examples): the log likelihood ratio of a true pair to a random one."""
    return np.log(len(others)) - np.logaddexp.reduce(own - others, axis=0)


def pair_evidence(path: str, inputs: Inputs, seed: int, piece_size: int) -> pl.DataFrame:
    parts = []
    for model, rows in fold_models(path, inputs, seed):
        examples, size = inputs["train"][rows], model.loss_batch_size or piece_size
        tables = [examples, *(with_shuffled_images(examples, seed * RIVALS + rival) for rival in range(RIVALS))]
        losses = np.array([model.reference_losses(table, inputs, size) for table in tables], dtype=np.float64)
        if not np.isfinite(losses).all():
            raise UserError(f"{path} gives no finite loss for each report. Choose another `suspect_pairs.experiment`.")
        own, others = losses[0], losses[1:]
        told = examples.select("study_id", "patient_id", "images", "reference", pl.col("^mismatched$"))
        parts.append(told.with_columns(evidence=evidence(own, others), image_gain=others.mean(0) - own))
    return pl.concat(parts)
