"""The registry of metrics: what each means, what computes it, and what it needs. Light to import."""

import difflib
import importlib.util
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.radeval_adapter import fetch_by_scoring, fetch_green
from cxr_curriculum.evaluation.settings import (
    PAPER_SELECTIONS,
    BertScoreSettings,
    OwnMetric,
    Scorer,
    ScoringSettings,
    Selection,
)
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.demands import Demands
from cxr_curriculum.runtime.registry import load
from cxr_curriculum.runtime.weights import locate

_HERE = "cxr_curriculum.evaluation"
RADEVAL = "radeval>=2.2,<3"  # the extra of that name
# For each model, the layer that BERTScore's authors chose, and their F1 for unrelated sentences at that layer.
BERTSCORE_MODELS = {
    "roberta-base": (10, 0.814463),
    "roberta-large": (17, 0.83122575),
    "distilroberta-base": (5, 0.8473319),
    "bert-base-uncased": (9, 0.35219112),
    "distilbert-base-uncased": (5, 0.66620487),
    "deberta-xlarge-mnli": (40, 0.5150192),
}
REXRANK_BERTSCORE = BertScoreSettings(model="distilbert/distilroberta-base", rescale=True, prefix_space=True)
_SMALL_NETWORK = Demands(device="gpu", memory_mb=4000)
# An own metric's name heads several columns of a table, so it must be none of the others.
_TAKEN_NAMES = (
    "setting observation difficulties route model curriculum source precision recall f1 support distinct length seeds "
    "n dataset preset protocol encoder description labeller uncertain meteor_kind note system baseline score nlg "
    "nlg_without_meteor n_given n_side n_severity group value patients small shareable gap_to picked rewarded_on "
    "condition steps unseen differs_in"
)
_TAKEN_ENDINGS: tuple[str, ...] = ("_sd", "_low", "_high", "_diff", "_p", "_p_seeds", "_unmarked", "_variant")
_TAKEN_ENDINGS += ("_p_patients", "_gap", "_detectable", "_seeds_needed")


@dataclass(frozen=True)
class Metric:
    title: str
    definition: str
    higher_is_better: bool = True
    path: str | None = None  # of a function that scores each report; None where the counts of every table give it
    setup: Callable[[ScoringSettings], dict[str, Any]] = lambda _: {}  # the further fields of its Scorer
    check: Callable[[ScoringSettings], None] = lambda _: None  # raises UserError when something is not installed
    downloads: bool = False  # `check` fetches its weights
    labelled: bool = False  # needs a labeller
    beyond_texts: str | None = None  # what it needs besides the reports, so that only the workflow's tables have it
    demands: Demands = Demands()  # noqa: RUF009 - it is frozen


def _bertscore_setup(scoring: ScoringSettings) -> dict[str, Any]:
    given, name = scoring.bertscore, Path(scoring.bertscore.model).name
    usual_layer, usual_baseline = BERTSCORE_MODELS.get(name, (None, None))
    if (layer := usual_layer if given.layer is None else given.layer) is None:
        raise UserError(
            f"BERTScore has no usual layer for {given.model}. Set `scoring.bertscore.layer`, or --bertscore-layer."
        )
    baseline = usual_baseline if given.rescale and given.baseline is None and layer == usual_layer else given.baseline
    if given.rescale and baseline is None:
        raise UserError(
            f"BERTScore has no baseline for layer {layer} of {given.model}. Set `scoring.bertscore.baseline`, or "
            "--bertscore-baseline, to the F of that layer in bert-score's rescale_baseline files."
        )
    said = [f"F1 of {name}", f"layer {layer}", f"rescaled from {baseline:.4f}" if baseline else "not rescaled"]
    said += [option for option, is_on in (("idf", given.idf), ("prefix space", given.prefix_space)) if is_on]
    options = given.model_dump(exclude={"rescale"}) | {"layer": layer, "baseline": baseline or 0.0}
    return {"options": options, "pairwise": not given.idf, "variant": ", ".join(said)}


def _check_bertscore(scoring: ScoringSettings) -> None:
    """Downloads what the hub's cache lacks."""
    find = partial(locate, scoring.bertscore.model, setting="scoring.bertscore.model")
    find(["config.json"])
    find(["model.safetensors", "pytorch_model.bin"])
    if find(["tokenizer.json", "vocab.txt", "vocab.json", "spm.model"]).name == "vocab.json":
        find(["merges.txt"])
    with suppress(UserError):  # not every model has one
        find(["tokenizer_config.json"])


def _check_radeval(title: str, fetch: Callable[[], None], _: ScoringSettings) -> None:
    if importlib.util.find_spec("radeval") is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", RADEVAL])
        raise UserError(f"{title} needs the extra `cxr-curriculum[radeval]`, which is not installed. Run: {command}")
    fetch()


def _check_own(path: str, _: ScoringSettings) -> None:
    if not callable(load(path)):
        raise UserError(f"{path} is no function. Name one that takes the references and the predictions.")


def _radeval(
    title: str,
    definition: str,
    metric: str,
    key: str,
    variant: str,
    composite: bool = False,
    demands: Demands = _SMALL_NETWORK,
    fetch: Callable[[str], None] = fetch_by_scoring,
) -> Metric:
    """One of RadEval's metrics. A `composite` estimates errors, and weighs words by all the references."""
    options = {"metric": metric, "key": key, "empty": None if composite else 0.0}
    setup = {"options": options, "pairwise": not composite, "variant": f"RadEval's {variant}"}
    path = f"{_HERE}.radeval_adapter:radeval_scores"
    check = partial(_check_radeval, title, partial(fetch, metric))
    return Metric(title, definition, not composite, path, lambda _: setup, check, downloads=True, demands=demands)


def _f1(title: str, definition: str) -> Metric:
    return Metric(
        title, f"F1 of the labeller's findings in predictions against references, {definition}.", labelled=True
    )


METRICS = {
    **{
        f"bleu{n}": Metric(
            f"BLEU-{n}", f"Share of the predicted {runs} that the reference has too, with a penalty for brevity."
        )
        for n, runs in enumerate(["words", *(f"runs of up to {n} words" for n in ("two", "three", "four"))], start=1)
    },
    "meteor": Metric("METEOR", "Words matched by stem, synonym or paraphrase, weighted towards recall (Java, 1.5)."),
    "meteor_nltk": Metric("NLTK METEOR", "NLTK's simpler METEOR, averaged over reports; it runs higher than Java's."),
    "rouge_l": Metric("ROUGE-L", "The longest sequence of words that both reports have in the same order."),
    "cider": Metric(
        "CIDEr",
        "Shared runs of words, each weighted by its rarity among the references, from 0 to 10 (CIDEr-D).",
        path=f"{_HERE}.cider:cider",
        setup=lambda _: {"tokenised": True},
    ),
    "bertscore": Metric(
        "BERTScore",
        "How close each token's meaning is to the nearest in the other report, by a language model's embeddings.",
        path=f"{_HERE}.bertscore:bertscore",
        setup=_bertscore_setup,
        check=_check_bertscore,
        downloads=True,
        demands=_SMALL_NETWORK,
    ),
    "f1_macro": _f1("F1 macro", "averaged over the 14 observations"),
    "f1_micro": _f1("F1 micro", "pooled over the 14 observations"),
    "f1_micro5": _f1("F1 micro-5", "pooled over cardiomegaly, edema, consolidation, atelectasis and effusion"),
    "f1_example": _f1("F1 example", "averaged over reports"),
    "f1_abnormal": _f1("F1 abnormal", "without No Finding, so that calling every study normal scores 0"),
    "f1_abnormal_given": Metric(
        "F1 given",
        "F1 abnormal, but against the labels that came with the dataset (for IU X-Ray, its MeSH codes). Studies "
        "without such labels are left out.",
        labelled=True,
        beyond_texts="the dataset's own labels",
    ),
    "side_accuracy": Metric(
        "Side",
        "Of the findings to which both the reference and the report give a side (left, right or both), the share with "
        "the same one. It says nothing of findings that are left without a side, so read it with its count.",
        labelled=True,
    ),
    "severity_accuracy": Metric(
        "Severity",
        "Of the findings that both the reference and the report grade (mild or small, moderate, severe or large), the "
        "share with the same grade. Read it with its count.",
        labelled=True,
    ),
    "image_gain": Metric(
        "Image gain",
        "The reference's loss with another study's images, less its loss with its own, in nats a report. A model "
        "that ignores the image gets 0.",
        beyond_texts="the trained model's losses",
    ),
    "radgraph": _radeval(
        "RadGraph-F1",
        "F1 of the clinical entities in both reports, each with whether it has a relation.",
        *("radgraph", "radgraph_partial", "radgraph-xl, partial reward"),
    ),
    "radgraph_simple": _radeval(
        "RadGraph-F1 simple",
        "F1 of the clinical entities in both reports, without their relations.",
        *("radgraph", "radgraph_simple", "radgraph-xl, simple reward"),
    ),
    "radgraph_complete": _radeval(
        "RadGraph-F1 complete",
        "F1 of the clinical entities in both reports, each with the type and target of its relations.",
        *("radgraph", "radgraph_complete", "radgraph-xl, complete reward"),
    ),
    "radgraph_radcliq": _radeval(
        "RadGraph-F1 of RadCliQ",
        "The mean of the F1 of entities and the F1 of relations, as on ReXrank.",
        *("radgraph_radcliq", "radgraph_radcliq", "first RadGraph model"),
    ),
    "radcliq": _radeval(
        "RadCliQ",
        "An estimate of the errors that radiologists would count, from four other metrics; lower is better.",
        *("radcliq", "radcliq_v1", "RadCliQ-v1, not inverted"),
        composite=True,
        demands=Demands(device="gpu", memory_mb=8000),
    ),
    "ratescore": _radeval(
        "RaTEScore",
        "Similarity of the medical entities in both reports, aware of synonyms and negation.",
        *("ratescore", "ratescore", "RaTEScore"),
    ),
    "green": _radeval(
        "GREEN",
        "Matched findings as a share of those and the significant errors, counted by a language model.",
        *("green", "green", "GREEN-radllama2-7b"),
        demands=Demands(device="gpu", memory_mb=28000, minutes=1200),  # 7 billion weights, in fp32 on a CPU
        fetch=fetch_green,
    ),
    "temporal_f1": _radeval(
        "Temporal F1",
        "F1 of the words that tell of change since an earlier study.",
        *("temporal", "temporal_f1", "temporal entity F1"),
    ),
}


def registered(own: Mapping[str, OwnMetric] | None = None) -> dict[str, Metric]:
    """Every metric by name: the built-in ones, then those of `extensions.metrics`."""
    metrics = dict(METRICS)
    for name, metric in (own or {}).items():
        if name in METRICS or name in _TAKEN_NAMES.split() or name.endswith(_TAKEN_ENDINGS):
            raise UserError(f"The name `{name}` is taken by a column of the tables. Give your metric another.")
        definition, check = metric.definition or f"Computed by {metric.path}.", partial(_check_own, metric.path)
        metrics[name] = Metric(name, definition, metric.higher_is_better, metric.path, check=check, demands=metric)
    return metrics


def chosen(
    names: Iterable[str], key: str, own: Mapping[str, OwnMetric] | None = None, others: Iterable[str] = ()
) -> dict[str, Metric]:
    """The metrics of these names. An unknown one is refused, naming the setting `key` and the `others` it takes."""
    metrics = registered(own)
    for name in (names := list(names)):
        if name not in metrics:
            known = [*others, *metrics]
            similar = difflib.get_close_matches(name.lower(), known, n=1)
            advice = f"Did you mean `{similar[0]}`?" if similar else f"Choose from {', '.join(known)}."
            raise UserError(f"`{key}`: `{name}` is not a metric. {advice} Your own go under `extensions.metrics`.")
    return {name: metrics[name] for name in names}


def check_of_texts(metrics: Mapping[str, Metric], key: str) -> None:
    """Refuses the metrics that need more than references and predictions."""
    for name, metric in metrics.items():
        if metric.beyond_texts:
            raise UserError(
                f"`{key}`: `{name}` needs {metric.beyond_texts}, so only the workflow's tables have it. "
                "Choose another metric, such as `f1_abnormal`."
            )


def scorers(metrics: Mapping[str, Metric], scoring: ScoringSettings) -> tuple[Scorer, ...]:
    """What a job must compute for these metrics beyond the counts that it always makes."""
    return tuple(
        Scorer(name=name, path=metric.path, higher_is_better=metric.higher_is_better, **metric.setup(scoring))
        for name, metric in metrics.items()
        if metric.path
    )


def selection(
    name: Selection,
    key: str,
    scoring: ScoringSettings,
    labeller: LabellerSettings,
    own: Mapping[str, OwnMetric] | None = None,
) -> Selection:
    """Turns a metric's name into what a training chooses its checkpoint by. Tokens are `r2gen`'s, as for `bleu4`."""
    if isinstance(name, Scorer) or name in PAPER_SELECTIONS:
        return name
    metrics = chosen([name], key, own, PAPER_SELECTIONS[1:])
    check_of_texts(metrics, key)
    if further := scorers(metrics, scoring):
        return further[0]
    options: dict[str, Any] = {"name": name, "protocol": "gitcxr" if name == "meteor_nltk" else "r2gen"}
    if labelled := metrics[name].labelled:
        options |= {"labeller": labeller.model_dump(), "uncertain": scoring.uncertain}
    path, loads = f"{_HERE}.score_pairs:counted_metric", (labeller.module,) if labelled else ()
    return Scorer(name=name, path=path, options=options, whole_set=True, loads=loads)
