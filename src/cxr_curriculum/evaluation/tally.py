"""From the stored counts of one run's reports to its metrics. Every metric is a function of sums over reports."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from cxr_curriculum.data.observations import ABNORMAL, OBSERVATIONS
from cxr_curriculum.evaluation import clinical, details
from cxr_curriculum.evaluation.overlap.bleu import BLEU_COUNTS, ORDERS, corpus_bleu
from cxr_curriculum.evaluation.overlap.java import METEOR_COUNTS, corpus_meteor
from cxr_curriculum.evaluation.report_counts import METRIC, UNMARKED, VARIANT
from cxr_curriculum.evaluation.settings import Uncertain

COLLAPSED_SHARE = 0.05
Metrics = dict[str, np.ndarray]
Part = tuple[np.ndarray, Callable[[np.ndarray], Metrics]]  # (reports, counts), and the metrics of their sums


@dataclass(frozen=True)
class Tally:
    parts: list[Part]

    @property
    def counts(self) -> np.ndarray:
        return np.hstack([counts for counts, _ in self.parts], dtype=np.float64)

    def metrics(self, totals: np.ndarray) -> Metrics:
        """The metrics of summed rows of `counts`. Leading axes, such as resamples, are kept. NaN means not scored."""
        ends = np.cumsum([counts.shape[1] for counts, _ in self.parts])
        pieces = zip(self.parts, np.split(totals, ends[:-1], axis=-1), strict=True)
        return {name: value for (_, read), piece in pieces for name, value in read(piece).items()}

    def overall(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.metrics(self.counts.sum(axis=0)).items()}


def _mean(name: str, values: np.ndarray) -> Part:
    return np.column_stack([values, np.ones(len(values))]), lambda totals: {name: totals[..., 0] / totals[..., 1]}


def _bleu(scores: pl.DataFrame, coco: bool, suffix: str) -> Part:
    def read(totals: np.ndarray) -> Metrics:
        bleu = corpus_bleu(totals, coco)
        return {f"bleu{n}{suffix}": bleu[..., n - 1] for n in ORDERS}

    return scores.select(name + suffix for name in BLEU_COUNTS).to_numpy(), read


def _bleu_by_report(scores: pl.DataFrame) -> list[Part]:
    """BLEU as on ReXrank: the mean of each report's own, smoothed as in fast-bleu, where no match counts as 0.1."""
    counts = scores.select(BLEU_COUNTS).to_numpy().astype(np.float64)
    any_word = counts[:, 2:3] > 0
    counts[:, 2:6], counts[:, 6:10] = np.maximum(counts[:, 2:6], 0.1), np.maximum(counts[:, 6:10], 1)
    bleu = corpus_bleu(counts, coco=False) * any_word
    return [_mean(f"bleu{n}", bleu[:, n - 1]) for n in ORDERS]


def _meteor(totals: np.ndarray) -> Metrics:
    return {"meteor": np.where(np.isnan(totals[..., 0]), np.nan, corpus_meteor(totals))}


def _in_english(scores: pl.DataFrame) -> np.ndarray:
    """The reports that F1 counts. If most are foreign it counts none, since the rest are such as "Normal."."""
    if "reference_language" not in scores.columns:
        return np.ones(scores.height, bool)
    english = scores["reference_language"].is_null().to_numpy()
    return english & (english.mean() >= 0.5)


def foreign_note(run: pl.DataFrame) -> str | None:
    """Why F1 is empty, or rests on fewer reports than the other metrics."""
    if (english := _in_english(run)).all():
        return None
    languages = run["reference_language"].drop_nulls()
    cause = f"{len(languages):,} of {run.height:,} references, which seem to be in {languages[0]}"
    return f"F1 leaves out {cause}" if english.any() else f"No F1: the labeller reads English only, not {cause}"


def _over_english(scores: pl.DataFrame, counts: np.ndarray, read: Callable[[np.ndarray], Metrics]) -> Part:
    english = _in_english(scores)
    void = 0 if english.any() else np.nan
    return counts * english[:, None], lambda totals: {name: value + void for name, value in read(totals).items()}


def _example_f1(totals: np.ndarray) -> Metrics:
    return {"f1_example": clinical.ratio(totals[..., 0], totals[..., 1])}


def _positives(scores: pl.DataFrame, uncertain: Uncertain) -> list[np.ndarray]:
    sides = (scores[side].struct.unnest().select(OBSERVATIONS) for side in ("reference_labels", "prediction_labels"))
    return [clinical.positives(labels, uncertain) for labels in sides]


def labelled_count(scores: pl.DataFrame) -> int:
    """How many of the examples have labels of the dataset's own."""
    return scores.drop_nulls("given_labels")["id"].n_unique() if "given_labels" in scores.columns else 0


def _f1_given(scores: pl.DataFrame, uncertain: Uncertain) -> Part:
    """F1 against the dataset's own labels. A report whose study has none adds to no count."""
    known = scores["given_labels"].is_not_null().to_numpy()[:, None]
    sides = (scores[side].struct.unnest().select(ABNORMAL) for side in ("given_labels", "prediction_labels"))
    counts = clinical.label_counts(*(clinical.positives(labels, uncertain) & known for labels in sides))

    def read(totals: np.ndarray) -> Metrics:
        return {"f1_abnormal_given": clinical.micro(totals)["f1"] + (0 if known.any() else np.nan)}

    return _over_english(scores, counts, read)


def _detail_accuracy(scores: pl.DataFrame, metric: str) -> Part:
    """Pooled over the findings to which both texts give a side, or a severity, with how many those are."""
    findings = details.agreement(scores["reference_details"], scores["prediction_details"], metric)

    def read(totals: np.ndarray) -> Metrics:
        return {metric: details.accuracy(totals[..., 0], totals[..., 1]), details.COUNTS[metric]: totals[..., 1]}

    return _over_english(scores, np.column_stack([each.sum(axis=1) for each in findings]), read)


def tally(scores: pl.DataFrame, protocol: str, uncertain: Uncertain = "negative") -> Tally:
    """The tables' metrics, from rows of `report_counts`; F1 too where the rows have labels."""
    parts = _bleu_by_report(scores) if protocol == "rexrank" else [_bleu(scores, protocol != "gitcxr", "")]
    parts.append((scores.select(METEOR_COUNTS).to_numpy(), _meteor))
    parts += [_mean(name, scores[name].to_numpy()) for name in ("meteor_nltk", "rouge_l") if name in scores.columns]
    further = [name.removeprefix(METRIC) for name in scores.columns if name.startswith(METRIC)]
    parts += [_mean(name, scores[METRIC + name].to_numpy()) for name in further]
    if "reference_labels" in scores.columns:
        wanted, written = _positives(scores, uncertain)
        parts.append(_over_english(scores, clinical.label_counts(wanted, written), clinical.f1_averages))
        each = np.column_stack([clinical.example_f1(wanted, written), np.ones(scores.height)])
        parts.append(_over_english(scores, each, _example_f1))
    if "reference_details" in scores.columns:
        parts += [_detail_accuracy(scores, metric) for metric in details.FIELDS]
    if "given_labels" in scores.columns:
        parts.append(_f1_given(scores, uncertain))
    if "image_gain" in scores.columns:
        parts.append(_mean("image_gain", scores["image_gain"].to_numpy()))
    parts.append(_mean("length", scores["prediction_length"].to_numpy()))
    if "rouge_l" + UNMARKED in scores.columns:
        parts.append(_bleu(scores, False, UNMARKED))
        parts += [_mean(name + UNMARKED, scores[name + UNMARKED].to_numpy()) for name in ("meteor_nltk", "rouge_l")]
    return Tally(parts)


def variants(scores: pl.DataFrame) -> dict[str, str]:
    """How each metric was computed, for those that can be computed in more than one way."""
    return {name.removeprefix(VARIANT): scores[name][0] for name in scores.columns if name.startswith(VARIANT)}


def observation_tally(scores: pl.DataFrame, uncertain: Uncertain) -> Tally:
    """`<row>/f1`, `<row>/precision` and `<row>/recall`, where a row is an observation, `macro` or `micro`."""

    def read(totals: np.ndarray) -> Metrics:
        each = clinical.by_label(totals)
        rows = {row: {name: value[..., at] for name, value in each.items()} for at, row in enumerate(OBSERVATIONS)}
        rows |= {"macro": clinical.macro(totals), "micro": clinical.micro(totals)}
        return {f"{row}/{name}": value for row, metrics in rows.items() for name, value in metrics.items()}

    return Tally([_over_english(scores, clinical.label_counts(*_positives(scores, uncertain)), read)])


def support(scores: pl.DataFrame, uncertain: Uncertain) -> dict[str, int]:
    """How many references have each observation."""
    return dict(zip(OBSERVATIONS, _positives(scores, uncertain)[0].sum(axis=0).tolist(), strict=True))


def macro_variant(run: pl.DataFrame, uncertain: Uncertain) -> dict[str, str]:
    """How the macro average was computed, if some observation is in no reference."""
    if "reference_labels" not in run.columns or not _in_english(run).any():
        return {}
    absent = ", ".join(name for name, count in support(run, uncertain).items() if not count)
    return {"f1_macro": f"averaged with a 0 for what never occurs in the test set ({absent})"} if absent else {}


def distinct_share(run: pl.DataFrame) -> float:
    """Whether a model writes different reports for different studies. BLEU does not notice when it does not."""
    return run["prediction_key"].n_unique() / run.height


def is_collapsed(run: pl.DataFrame) -> bool:
    return distinct_share(run) <= COLLAPSED_SHARE or run["prediction_key"].n_unique() == 1 < run.height
