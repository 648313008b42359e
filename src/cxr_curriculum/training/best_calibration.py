"""Sets the threshold of `best` on the validation split, and scores the result there."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.clinical import label_counts, micro
from cxr_curriculum.evaluation.rouge import COCO_BETA, rouge_l
from cxr_curriculum.evaluation.selection import validation_scores
from cxr_curriculum.models.best.grid import ExampleGrids
from cxr_curriculum.models.best.model import BestModel
from cxr_curriculum.training.best_targets import stated_findings, texts_of

log = logging.getLogger(__name__)
HIGHEST_THRESHOLD = 0.5  # a finding that is more likely than not is always reported
FEW_FINDINGS = 10


def matching_threshold(probabilities: np.ndarray, stated: int) -> float:
    """`stated` of the probabilities lie above it. On a small split this is steadier than the peak of F1."""
    ranked = np.concatenate([[1], np.sort(probabilities, axis=None)[::-1], [0]])
    return float(ranked[stated : stated + 2].mean())


def _scores(validation: pl.DataFrame, reports: Sequence[str]) -> dict[str, float]:
    references, written = [text.split() for text in texts_of(validation)], [text.split() for text in reports]
    counts = label_counts(validation["findings"].to_numpy(), stated_findings(pl.Series(reports))).sum(0)
    return {
        "bleu4": validation_scores(validation["reference"].to_list(), reports, "bleu4")["bleu4"],
        "rouge_l": float(np.mean([rouge_l(*pair, COCO_BETA) for pair in zip(references, written, strict=True)])),
        "f1_abnormal": float(micro(counts)["f1"]),
        "length_ratio": sum(map(len, written)) / sum(map(len, references)),
        "distinct": len(set(reports)) / len(reports),
    }


def calibrate(model: BestModel, validation: pl.DataFrame, grids: ExampleGrids) -> None:
    """Fills in the blueprint's `threshold`, and the `validation` scores that it gives."""
    blueprint, stated = model.blueprint, int(validation["findings"].to_numpy().sum())
    if stated < FEW_FINDINGS:
        log.warning(
            "The rule labeller, which reads English only, finds %d findings in the validation reports. "
            "That is too few to set the threshold of `best` well.",
            stated,
        )
    blueprint.threshold = min(HIGHEST_THRESHOLD, matching_threshold(model.read(grids)[0], stated))
    blueprint.validation = _scores(validation, model.write(grids))
    log.info("Threshold %.3f. On validation: %s", blueprint.threshold, blueprint.validation)
