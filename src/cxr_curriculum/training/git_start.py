"""A GIT-CXR model as it is before training: pretrained, or small and random."""

from pathlib import Path

import numpy as np
import polars as pl
import torch

from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.observations import NEGATIVE, OBSERVATIONS, POSITIVE, UNCERTAIN
from cxr_curriculum.models.git import source
from cxr_curriculum.models.git.architecture import small_architecture
from cxr_curriculum.models.git.blueprint import Blueprint
from cxr_curriculum.models.git.checkpoint import load_pretrained
from cxr_curriculum.models.git.classifier import class_weights
from cxr_curriculum.models.git.model import GitCxr
from cxr_curriculum.settings.git import GitStart


def observation_classes(examples: pl.DataFrame, labels: pl.DataFrame) -> np.ndarray:
    """(examples, 14) in CheXbert's order of classes: blank, positive, negative, uncertain."""
    if unlabelled := examples.join(labels, on="study_id", how="anti")["study_id"].to_list():
        raise UserError(f"Study {unlabelled[0]} has no row of labels. Delete the labels folder and run again.")
    joined = examples.select("study_id").join(labels, on="study_id", maintain_order="left")
    numbered = pl.col(*OBSERVATIONS).replace_strict({POSITIVE: 1, NEGATIVE: 2, UNCERTAIN: 3}, default=0)
    return joined.select(numbered.cast(pl.Int8)).to_numpy()


def starting_model(start: GitStart, pieces: list[str], classes: np.ndarray | None = None) -> GitCxr:
    """`classes`, the training examples', set the classifier's class weights. Seed torch first."""
    if start.weights is None:
        small = start.small
        shape = small_architecture(small, start.text, len(pieces))
        description = (
            f"small GIT from scratch ({small.vision_layers}+{small.layers} layers, "
            f"width {small.width}, {small.image_size} px)"
        )
    else:
        shape = source.read_architecture(start.weights)
        description = f"pretrained GIT ({Path(start.weights).name})"  # tables are shared, so without the folder's path
    model = GitCxr(
        Blueprint(
            description=description,
            architecture=shape.with_views(start.views),
            text=start.text,
            context=start.context,
            classifier_weight=start.classifier_weight,
            pieces=pieces,
        )
    )
    if start.weights is not None:
        load_pretrained(model.network, source.weights_file(start.weights))
    if model.classifier:
        model.classifier.class_weights = class_weights(torch.tensor(classes))
    return model
