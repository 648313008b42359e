"""The scores of references and predictions held in memory, as `cxr score` and `cxr compare` give them."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from typing import Any

import polars as pl

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.details import COUNTS, details_of
from cxr_curriculum.evaluation.reading.report_text import labels_of, reference_columns
from cxr_curriculum.evaluation.report_counts import UNMARKED, report_counts
from cxr_curriculum.evaluation.settings import Protocol, Scorer, ScoringSettings, Uncertain
from cxr_curriculum.evaluation.tally import distinct_share, foreign_note, is_collapsed, macro_variant, tally, variants
from cxr_curriculum.evaluation.uncertainty import TOO_FEW, Estimate, estimates
from cxr_curriculum.labelling.labeller import label_texts
from cxr_curriculum.labelling.settings import LabellerSettings

log = logging.getLogger(__name__)
TEXTS_A_PART, LABELLING_PROCESSES = 5000, 2
ONE_SEED = "a side with one seed gives no interval and no p-value: give two files or more on each side"
DESCRIBING = ("length", *COUNTS.values())  # these are no scores, so they get no interval and no test
Figures = dict[str, float | int | str | None]


@dataclass(frozen=True)
class ScoreOptions:
    """Which metrics to compute, with which protocol and labeller."""

    protocol: Protocol = "r2gen"
    labeller: LabellerSettings | None = None
    meteor: bool = True
    metrics: tuple[Scorer, ...] = ()
    settings: ScoringSettings = ScoringSettings()  # noqa: RUF009 - it is frozen


def _labelled(texts: list[str], labeller: LabellerSettings) -> pl.DataFrame:
    return label_texts(texts, labeller).with_columns(details=details_of(texts))


@contextmanager
def _labelling(texts: list[str], labeller: LabellerSettings | None) -> Iterator[Iterable[pl.DataFrame]]:
    """The labels, in parts. The rules use one core, so many texts go to other processes while this one counts words."""
    if labeller is None or labeller.name != "rules" or len(texts) <= 2 * TEXTS_A_PART:
        yield [_labelled(texts, labeller)] if labeller else []  # at once, so that missing weights fail first
        return
    parts = [texts[start : start + TEXTS_A_PART] for start in range(0, len(texts), TEXTS_A_PART)]
    pool = ProcessPoolExecutor(LABELLING_PROCESSES, get_context("spawn"))
    try:
        yield pool.map(partial(_labelled, labeller=labeller), parts)
    finally:
        pool.shutdown(cancel_futures=True)


def _scores(runs: Sequence[pl.DataFrame], measures: ScoreOptions) -> list[pl.DataFrame]:
    """Each run's rows of a scores file. All have the same references, and one JVM serves them."""
    pairs, sizes = pl.concat(runs), [run.height for run in runs]
    references, predictions = runs[0]["reference"].to_list(), pairs["prediction"].to_list()
    distinct = list(dict.fromkeys([*references, *predictions]))
    with _labelling(distinct, measures.labeller) as parts:
        scores = report_counts(
            references * len(runs), predictions, measures.protocol, measures.meteor, None, measures.metrics, sizes
        )
        if measures.labeller:
            labelled = pl.concat(parts).with_columns(text=pl.Series(distinct))
            details = {
                f"{side}_details": pairs.join(labelled, left_on=side, right_on="text", maintain_order="left")["details"]
                for side in ("reference", "prediction")
            }
            scores = scores.with_columns(
                *pl.concat([reference_columns(runs[0]["reference"], labelled)] * len(runs)),
                prediction_labels=labels_of(pairs["prediction"], labelled),
                **details,
            )
            if note := foreign_note(scores.head(sizes[0])):
                log.warning("%s.", note)
    return list(scores.with_columns(*pairs.drop("reference", "prediction")).iter_slices(sizes[0]))


def _estimates(runs: Sequence[pl.DataFrame], measures: ScoreOptions, whose: str, trained: bool) -> dict[str, Estimate]:
    for scores in filter(is_collapsed, runs):
        log.warning(
            "Collapsed output: the %d predictions%s hold only %d distinct report(s). Such output can score well on "
            "these metrics without reading any image.",
            *(scores.height, whose, scores["prediction_key"].n_unique()),
        )
    tally_of = partial(tally, protocol=measures.protocol, uncertain=measures.settings.uncertain)
    seeded = pl.concat(scores.with_columns(seed=seed) for seed, scores in enumerate(runs))
    return estimates(seeded, tally_of, measures.settings.resamples, trained)


def _variants(scores: pl.DataFrame, measures: ScoreOptions) -> dict[str, str]:
    return variants(scores) | macro_variant(scores, measures.settings.uncertain)


def _known(figures: dict[str, Any]) -> Figures:
    return {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in figures.items()}


def circumstances(pairs: pl.DataFrame, measures: ScoreOptions) -> Figures:
    figures: Figures = {"n": pairs.height}
    if (patients := pairs["patient_id"].n_unique()) < pairs.height:
        figures["patients"] = patients
    figures["protocol"] = measures.protocol
    if measures.labeller:
        figures |= {"labeller": measures.labeller.name, "uncertain": measures.settings.uncertain}
    return figures


def score_pairs(pairs: pl.DataFrame, measures: ScoreOptions) -> Figures:
    """One run's scores, named as in the tables. An unscored METEOR is None, and few patients give no intervals."""
    (scores,) = _scores([pairs], measures)
    measured = _estimates([scores], measures, "", trained=False)
    intervals: Figures = {}
    for name, estimate in measured.items():
        low, high = estimate.interval
        if name not in DESCRIBING and not name.endswith(UNMARKED) and not math.isnan(low):
            intervals |= {f"{name}_low": low, f"{name}_high": high}
    means = _known({name: estimate.mean for name, estimate in measured.items()})
    return {
        **{name: int(mean) if name in COUNTS.values() and mean is not None else mean for name, mean in means.items()},
        "distinct": distinct_share(scores),
        **circumstances(pairs, measures),
        **({"note": note} if (note := foreign_note(scores)) else {}),
        **{f"{name}_variant": variant for name, variant in _variants(scores, measures).items()},
        **intervals,
    }


def compare_pairs(
    a: Sequence[pl.DataFrame], b: Sequence[pl.DataFrame], measures: ScoreOptions
) -> tuple[dict[str, Figures], str | None]:
    """For each metric: both sides' means, b less a with its interval, and an uncorrected p. Then why these are None.

    Two runs are compared as they are. More are seeds of two methods, and then each method needs several.
    """
    scores = _scores([*a, *b], measures)
    first = _estimates(scores[: len(a)], measures, " of A", trained=len(scores) > 2)
    second = _estimates(scores[len(a) :], measures, " of B", trained=len(scores) > 2)
    compared = {}
    for name, base in first.items():
        if name not in DESCRIBING and not math.isnan(base.mean + second[name].mean):
            found = second[name].against(base)
            figures = {"a": base.mean, "b": second[name].mean, "difference": found.diff}
            compared[name] = _known(figures | {"low": found.diff_low, "high": found.diff_high, "p": found.p})
    for name, count in COUNTS.items():
        if name in compared:
            compared[name]["variant"] = (
                f"over {first[count].mean:,.0f} findings in A and {second[count].mean:,.0f} in B"
            )
    for name, variant in _variants(scores[0], measures).items():
        compared[name]["variant"] = variant
    sides = first["length"], second["length"]
    if sides[0].lacks_patients:
        return compared, TOO_FEW
    return compared, ONE_SEED if any(side.lacks_seeds for side in sides) else None


def counted_metric(
    references: Sequence[str],
    predictions: Sequence[str],
    name: str,
    protocol: Protocol,
    labeller: dict[str, Any] | None = None,
    uncertain: Uncertain = "negative",
) -> float:
    """One of the metrics that every table has, over a whole set, for choosing a checkpoint."""
    pairs = pl.DataFrame({"reference": references, "prediction": predictions})
    measures = ScoreOptions(
        protocol, LabellerSettings(**labeller) if labeller else None, meteor=name.startswith("meteor")
    )
    (scores,) = _scores([pairs], measures)
    value = tally(scores, protocol, uncertain).overall()[name]
    if math.isnan(value) and (note := foreign_note(scores)):
        raise UserError(f"A checkpoint cannot be chosen by {name}. {note}. Choose it by a text metric, such as bleu4.")
    return 0.0 if math.isnan(value) else value  # a model that names no side has none right
