"""The findings that reports state, and a linear head that reads them from the encoder's grids. Imports no torch."""

import logging
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logit

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import ABNORMAL, POSITIVE
from cxr_curriculum.encoder.head import Head, LabelledImages
from cxr_curriculum.encoder.head_fitting import PENALTIES, fit_head
from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.rules import label_report
from cxr_curriculum.methods.findings.grids import ExampleGrids
from cxr_curriculum.methods.findings.settings import STATED
from cxr_curriculum.storage import write_table

log = logging.getLogger(__name__)
HIGHEST_THRESHOLD = 0.5  # a finding that is more likely than not is always reported
FEW_FINDINGS = 10


def stated_findings(texts: pl.Series) -> np.ndarray:
    """Which of the 13 findings each text states, always by the rule labeller: it is quick and needs no weights."""
    distinct, rows = texts.unique(maintain_order=True), np.arange(texts.n_unique())
    stated = np.array([[value == POSITIVE for value in label_report(text)[:-1]] for text in distinct], bool)
    return stated.reshape(-1, len(ABNORMAL))[texts.replace_strict(distinct, rows).to_numpy()]


def both_splits(inputs: Inputs) -> pl.DataFrame:
    training, validation = inputs["train"], inputs["val"]
    if training.is_empty() or validation.is_empty():
        raise UserError(
            "The head that reads findings needs training and validation examples; "
            f"there are {len(training)} and {len(validation)}. Check the dataset's splits and the exclusions.csv files."
        )
    return pl.concat([training, validation])


def fit_reader(grids: ExampleGrids, targets: np.ndarray, training: int, penalty: float | None = None) -> Head:
    """A head fitted on the first `training` examples, with this `penalty` or one chosen on the rest."""
    splits = np.split(np.arange(len(targets)), [training])
    train, val = (LabelledImages(rows, targets[rows], np.ones_like(targets[rows])) for rows in splits)
    return fit_head(grids, train, val, (penalty,) if penalty else PENALTIES)


def matching_threshold(probabilities: np.ndarray, stated: int) -> float:
    """The threshold that `stated` probabilities exceed. On a small split it is steadier than the peak of F1."""
    ranked = np.concatenate([[1], np.sort(probabilities, axis=None)[::-1], [0]])
    return float(ranked[stated : stated + 2].mean())


def validation_threshold(probabilities: np.ndarray, stated: np.ndarray) -> float:
    """One threshold for all findings, at which validation gets as many findings as its references state."""
    if (count := int(stated.sum())) < FEW_FINDINGS:
        log.warning(
            "The rule labeller, which reads English only, finds %d findings in the validation reports. "
            "That is too few to set the threshold for reporting a finding well.",
            count,
        )
    return min(HIGHEST_THRESHOLD, matching_threshold(probabilities, count))


def write_stated(inputs: Inputs, output: Path) -> None:
    examples = both_splits(inputs)
    write_table(examples.select("id", findings=stated_findings(examples["reference"])), output)


def write_head(inputs: Inputs, output: Path) -> None:
    """Fit the head, with the threshold folded into its bias: a finding is present where it gives over a half."""
    stated, training = inputs[STATED]["findings"].to_numpy(), len(inputs["train"])
    head = fit_reader(ExampleGrids.of(both_splits(inputs), inputs), stated, training)
    probabilities = ExampleGrids.of(inputs["val"], inputs).probabilities(head)
    threshold = validation_threshold(probabilities, stated[training:])
    read = probabilities > threshold
    counts = read.sum(), stated[training:].sum(), (read & stated[training:]).sum()
    log.info("Threshold %.3f. Findings on validation: %d read, %d in the references, %d in both.", threshold, *counts)
    Head(head.weight, head.bias - logit(threshold)).save(output)
